# The folder is checked whole, since one file may refer to a rule in another.
repos:
  - repo: local
    hooks:
      - id: o2b-policy-lint
        name: o2b policy lint
        entry: o2b policy lint policies --deny-warnings
        language: system
        files: ^policies/
        pass_filenames: false
      - id: o2b-policy-test
        name: o2b policy test
        entry: o2b policy test policies --deny-unreached
        language: system
        files: ^policies/
        pass_filenames: false
