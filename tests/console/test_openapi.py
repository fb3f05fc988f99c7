"""Schemathesis against the published description."""

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@pytest.mark.slow
@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gets_a_500_or_an_answer_that_is_not_described(plan, console, mode):
    found = console.post("/api/investigations", asset="child_0")
    known = {"plans": plan.id, "incidents": found["id"]}
    schema = schemathesis.openapi.from_dict(console.get("/openapi.json")).exclude(path="/api/events")
    tried = set()

    def attempt(case):
        # Random ids would all end at "not found", so every other request names a real one.
        if "id" in (case.path_parameters or {}) and len(str(case.path_parameters["id"])) % 2:
            case.path_parameters["id"] = known.get(case.path.split("/")[2], "x")
        if isinstance(case.body, dict) and "fingerprint" in case.body:
            case.body["fingerprint"] = plan.fingerprint
        headers = {"Authorization": f"Bearer {console.token}"}
        answer = case.call(console.url, headers=headers, allow_redirects=False, proxies={"http": None})
        case.validate_response(answer, checks=CHECKS)
        tried.add(answer.status_code)

    for operation in (result.ok() for result in schema.get_all_operations()):
        if mode is GenerationMode.POSITIVE or operation.query or operation.body or operation.path_parameters:
            settings(max_examples=20)(given(operation.as_strategy(generation_mode=mode))(attempt))()
    assert tried >= ({200, 400, 404} if mode is GenerationMode.POSITIVE else {422})
