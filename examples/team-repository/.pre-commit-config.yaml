repos:
  - repo: local
    hooks:
      - id: o2b-check
        name: o2b check
        entry: o2b check --staged
        language: system
        always_run: true
        pass_filenames: false
      # The policies are checked whole, since one file may refer to a rule in another.
      - id: o2b-policy-lint
        name: o2b policy lint
        entry: o2b policy lint . --deny-warnings
        language: system
        files: ^(policies|\.o2b)/
        pass_filenames: false
      - id: o2b-policy-test
        name: o2b policy test
        entry: o2b policy test . --deny-unreached
        language: system
        files: ^(policies|\.o2b)/
        pass_filenames: false
