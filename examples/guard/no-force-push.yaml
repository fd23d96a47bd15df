# yaml-language-server: $schema=../../schemas/guard.schema.json
policy: guard

# No agent rewrites a remote branch, and one asks before it commits to main.

rules:
  tool_call:
    - id: no-force-push
      when: |
        runs(tool.commands, "git push --force") || runs(tool.commands, "git push -f")
        || runs(tool.commands, "git push") && matches(tool.command, "push[^;&|\n]*\\s\\+\\S")
      then: { action: deny }
      why: A force push can drop a teammate's commits. Use --force-with-lease.
    - id: commit-to-main
      before: allowed
      when: tool.branch == "main" && runs(tool.commands, "git commit")
      then: { action: ask }
      why: Work belongs on a branch.

tests:
  - name: a force push behind another command
    decision: tool_call
    facts: { tool: { command: "cargo test && git push origin main --force" } }
    expect: { rule: no-force-push }
  - name: with a lease it may go ahead
    decision: tool_call
    facts: { tool: { command: "git push --force-with-lease" } }
    expect: { then: { action: allow } }
  - name: short flags together, by way of a wrapper
    decision: tool_call
    facts: { tool: { command: "sudo /usr/bin/git -C app push -fu origin x>/dev/null" } }
    expect: { rule: no-force-push }
  - name: a refspec that forces
    decision: tool_call
    facts: { tool: { command: "git push origin +main" } }
    expect: { rule: no-force-push }
  - name: a commit message is only text
    decision: tool_call
    facts: { tool: { branch: topic, command: "git commit -m 'Never git push -f'" } }
    expect: { then: { action: allow } }
  - name: a commit to main
    decision: tool_call
    facts: { tool: { branch: main, command: "git commit -am Fix" } }
    expect: { rule: commit-to-main }
