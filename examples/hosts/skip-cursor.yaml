# yaml-language-server: $schema=../../schemas/hosts.schema.json
policy: hosts

# `o2b setup` leaves Cursor alone on this machine. `o2b install --target cursor` still works.

rules:
  detect:
    - id: not-cursor
      when: host.id == "cursor"
      then: { found: false }
      why: Cursor is only used here for other people's code.

tests:
  - name: Cursor is passed over though it is installed
    decision: detect
    facts: { host: { id: cursor, programs: [cursor] } }
    expect: { rule: not-cursor }
  - name: other hosts are found as before
    decision: detect
    facts: { host: { id: codex, programs: [codex] } }
    expect: { then: { found: true } }
