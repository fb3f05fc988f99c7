# The demo, for `dagster dev -w workspace.yaml`. `make ui` also keeps the run history.
load_from:
  - python_module:
      module_name: upstream.demo.location
      location_name: upstream
      working_directory: .
