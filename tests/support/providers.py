"""Stand-ins for Slack, PagerDuty, Jira and GitHub: one HTTP server on loopback.

They keep what they are sent and answer with the fields that Upstream reads. Unlike the real ones they show a
write at once, and they know nothing of permissions or workflows.
"""

import json
import re
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRETS = {
    "SLACK_BOT_TOKEN": "slack-secret",
    "GITHUB_TOKEN": "github-secret",
    "JIRA_EMAIL": "upstream@example.com",
    "JIRA_API_TOKEN": "jira-secret",
    "PAGERDUTY_API_TOKEN": "pagerduty-secret",
    "PAGERDUTY_ROUTING_KEY_DATA": "routing-secret",
}
EVERYWHERE = {"slack": "C0123456789", "pagerduty": "data", "jira": "DATA", "github": "acme/analytics"}
_DONE, _OPEN = (
    {"name": name, "statusCategory": {"key": key}} for name, key in (("Done", "done"), ("To do", "new"))
)


class StandIns:
    def __init__(self):
        self.reset()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_ins = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.requests = []
        """Each as (provider, method, path, query, body)."""
        self.messages, self.events, self.notes, self.tickets, self.issues, self.comments = (
            [],
            [],
            [],
            [],
            [],
            [],
        )
        self.faults = defaultdict(deque)
        """By (provider, method): what to do to the next requests. See `fail`."""
        self.around = lambda moment: None
        """Called just before a write takes effect, and just after."""

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def responses(self, *routes, **rest):
        """The spec's section, with every address pointing here."""
        urls = {f"{name}_url": f"{self.url}/{name}" for name in EVERYWHERE}
        settings = urls | {
            "pagerduty_events_url": f"{self.url}/pagerduty/v2",
            "pagerduty_from": "bot@example.com",
        }
        return {"routes": list(routes or [EVERYWHERE]), "providers": settings, **rest}

    def fail(self, provider, method, status, *, times=1, lands=False, headers=None, body=None):
        """With `lands`, the request takes effect and is then answered with the failure."""
        self.faults[provider, method] += [(status, lands, headers or {}, body)] * times

    def sent(self):
        return {
            "slack": len(self.messages),
            "pagerduty": len(self.events),
            "jira": len(self.tickets),
            "github": len(self.issues),
        }

    def slack(self, method, path, query, body):
        if path == "/chat.postMessage":
            self.messages.append(body | {"ts": f"{len(self.messages) + 1}.000", "bot_id": "B1"})
            return {"ok": True, "channel": body["channel"], "ts": self.messages[-1]["ts"]}
        assert path == ("/conversations.replies" if "ts" in query else "/conversations.history")
        found = [
            m
            for m in self.messages
            if (m["channel"], m.get("thread_ts")) == (query["channel"], query.get("ts"))
        ]
        return {"ok": True, "messages": found}

    def pagerduty(self, method, path, query, body):
        if path == "/v2/enqueue":
            self.events.append(body)
            return {"status": "success", "dedup_key": body["dedup_key"]}
        if path == "/incidents":
            actions = [e["event_action"] for e in self.events if e["dedup_key"] == query["incident_key"]]
            status = "resolved" if actions[-1:] == ["resolve"] else "triggered"
            return {
                "incidents": [{"id": "P1", "status": status, "html_url": f"{self.url}/P1"}] * bool(actions)
            }
        assert path == "/incidents/P1/notes"
        self.notes += [body["note"]] if body else []
        return body or {"notes": self.notes}

    def jira(self, method, path, query, body):
        path = path.removeprefix("/rest/api/3")
        if path == "/issue":
            key = f"DATA-{len(self.tickets) + 1}"
            self.tickets.append({"key": key, "fields": body["fields"] | {"status": _OPEN}, "comments": []})
            return {"key": key}
        if path == "/search/jql":
            return {
                "issues": [
                    t for t in self.tickets if f'labels = "{t["fields"]["labels"][0]}"' in query["jql"]
                ]
            }
        number, part = re.fullmatch(r"/issue/DATA-(\d+)(.*)", path).groups()
        ticket = self.tickets[int(number) - 1]
        if part == "/transitions" and body:
            ticket["fields"]["status"] = {"31": _DONE, "41": _DONE | {"name": "Won't do"}}[
                body["transition"]["id"]
            ]
        elif part == "/transitions":
            steps = {"11": _OPEN, "41": _DONE | {"name": "Won't do"}, "31": _DONE}
            return {"transitions": [{"id": id, "to": to} for id, to in steps.items()]}
        elif body:
            ticket["comments"].append(body)
        return ticket

    def github(self, method, path, query, body):
        match path.removeprefix("/repos/acme/analytics/issues").split("/")[1:]:
            case []:
                return self._listed(self.issues, query, body, number=len(self.issues) + 1, state="open")
            case ["comments", id]:
                self.comments[int(id) - 1] |= body
                return self.comments[int(id) - 1]
            case [number]:
                self.issues[int(number) - 1] |= body or {}
                return self.issues[int(number) - 1]
            case [number, "comments"]:
                theirs = self.comments if body else [each for each in self.comments if each["on"] == number]
                return self._listed(theirs, query, body, id=len(self.comments) + 1, on=number)

    def _listed(self, items, query, body, **fields):
        if body:
            items.append(body | fields | {"html_url": f"{self.url}/item/{len(items) + 1}"})
            return items[-1]
        size, page = int(query["per_page"]), int(query["page"])
        return items[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        stand_ins, url = self.server.stand_ins, urlsplit(self.path)
        _, provider, path = url.path.split("/", 2)
        length = int(self.headers.get("Content-Length") or 0)
        request = (
            self.command,
            f"/{path}",
            dict(parse_qsl(url.query)),
            json.loads(self.rfile.read(length) or "null"),
        )
        stand_ins.requests.append((provider, *request))
        faults = stand_ins.faults[provider, self.command]
        status, lands, headers, error = faults.popleft() if faults else (200, True, {}, None)
        if "Authorization" not in self.headers and path != "v2/enqueue":
            status, lands = 401, False
        is_write = self.command != "GET"
        if is_write and stand_ins.around("before"):
            return
        result = getattr(stand_ins, provider)(*request) if lands else None
        if is_write and stand_ins.around("after"):
            return
        # As some proxies do, an error page repeats the request, secrets and all.
        echo = {"authorization": self.headers.get("Authorization"), "request": request[3]}
        data = json.dumps(error or (result if status == 200 else echo)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass
