repos:
  - repo: local
    hooks:
      - id: lint
        name: format, lint, types and import layers
        entry: scripts/lint
        language: system
        types: [python]
        pass_filenames: false
      - id: action-coverage
        name: every action has a passing test
        entry: scripts/test -m action
        language: system
        types: [python]
        pass_filenames: false
