# yaml-language-server: $schema=../../schemas/learning.schema.json
policy: learning

rules:
  promote:
    - id: security-needs-two-agents
      before: enough-signals
      when: topic.scope == "security" && signals.agents < 2
      then: { action: hold }
      why: One agent may have been misled, so a security rule needs two.

  remember:
    - id: no-forced-security-rules
      when: request.by == "agent" && request.scope == "security"
      then: { action: decline }
      why: Only the operator can make a security rule at once.

tests:
  - name: one agent is held back
    decision: promote
    facts:
      topic: { scope: security }
      signals: { majority: 5, agents: 1 }
    expect: { rule: security-needs-two-agents }

  - name: two agents are enough
    decision: promote
    facts:
      topic: { scope: security }
      signals: { majority: 5, agents: 2 }
    expect:
      then: { action: learn }

  - name: an agent cannot force it
    decision: remember
    facts:
      request: { by: agent, scope: security }
    expect: { rule: no-forced-security-rules }
