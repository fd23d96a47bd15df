# yaml-language-server: $schema=../../schemas/guard.schema.json
policy: guard

# No agent rewrites a remote branch.

rules:
  tool_call:
    - id: no-force-push
      when: has_words(tool.command, "git push --force") || has_words(tool.command, "git push -f")
      then: { action: deny }
      why: A force push can drop a teammate's commits. Use --force-with-lease.

tests:
  - name: a force push behind another command
    decision: tool_call
    facts: { tool: { command: "cargo test && git push origin main --force" } }
    expect: { rule: no-force-push }
  - name: with a lease it may go ahead
    decision: tool_call
    facts: { tool: { command: "git push --force-with-lease" } }
    expect: { then: { action: allow } }
