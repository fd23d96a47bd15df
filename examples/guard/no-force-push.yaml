# yaml-language-server: $schema=../../schemas/guard.schema.json
policy: guard

# No agent rewrites a remote branch.

rules:
  tool_call:
    - id: no-force-push
      when: |
        has_words(tool.command, "git push")
        && matches(tool.command, "push[^;&|\n]*\\s(--force|-[a-z]*f[a-z]*|\\+\\S+)($|[\\s;&|>'\")])")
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
  - name: short flags together, by the program's full path
    decision: tool_call
    facts: { tool: { command: "/usr/bin/git push -fu origin x>/dev/null" } }
    expect: { rule: no-force-push }
  - name: a refspec that forces
    decision: tool_call
    facts: { tool: { command: "git push origin +main" } }
    expect: { rule: no-force-push }
