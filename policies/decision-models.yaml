# yaml-language-server: $schema=../schemas/decision-models.schema.json
policy: decision-models

# Which decision models there are, when one is obeyed, and what it may cost.
# Only this machine may change it: `o2b policy init decision-models`. A vault can only opt out.

params:
  enabled: false
  provider: ""
  uses: []
  allow_uncalibrated: false
  floating_versions: ["latest"]
  timeout_ms: 3000
  hook_budget_ms: 700
  cost_gate_usd: 0.5
  daily_call_cap: 200
  max_output_tokens: 2048
  candidates: 20
  outcome_minutes: 30
  fit_target: 0.05

tables:
  presets:
    typesafe:
      adapter: systemone
      base_url: https://api.typesafe.ai
      model: jev-1.13.0
      env_key: TYPESAFE_API_KEY
      profile: jev-1.13
      calibrated: true
      max_state_tokens: 32000
      input_price_usd_per_mtok: 0.042
    openrouter:
      adapter: systemone
      base_url: https://openrouter.ai/api
      model: typesafe/jev-1.13
      env_key: OPENROUTER_API_KEY
      profile: jev-1.13
      calibrated: true
      max_state_tokens: 32000
      input_price_usd_per_mtok: 0.042
    vercel:
      adapter: systemone
      base_url: https://ai-gateway.vercel.sh/typesafe
      model: typesafe-ai/jev
      env_key: AI_GATEWAY_API_KEY
      profile: jev-1.13
      calibrated: true
      max_state_tokens: 32000
      input_price_usd_per_mtok: 0.042
    vercel-evaluate:
      adapter: vercel-evaluate
      base_url: https://ai-gateway.vercel.sh
      model: typesafe-ai/jev
      env_key: AI_GATEWAY_API_KEY
      profile: jev-1.13
      calibrated: true
      max_state_tokens: 32000
      input_price_usd_per_mtok: 0.042
    opencode-zen:
      adapter: systemone
      base_url: https://opencode.ai/zen
      model: jev-1.13
      env_key: OPENCODE_API_KEY
      profile: jev-1.13
      calibrated: true
      max_state_tokens: 32000
      input_price_usd_per_mtok: 0.042
    laya:
      adapter: systemone
      base_url: http://127.0.0.1:8000
      model: english
      profile: laya
      calibrated: true
      max_state_tokens: 2000
      state_token_ceiling: 8192
      input_price_usd_per_mtok: 0
      licence_note: Apache-2.0
    openjev:
      adapter: systemone
      base_url: http://127.0.0.1:3000
      model: openjev
      profile: openjev
      calibrated: true
      max_state_tokens: 4000
      state_token_ceiling: 16384
      input_price_usd_per_mtok: 0
      licence_note: CC-BY-NC-4.0, so not for commercial use

    # For these three the config names the endpoint and the model.
    compatible:
      adapter: systemone
      calibrated: true
      max_state_tokens: 32000
    llm-emulation:
      adapter: llm-emulation
      profile: llm-emulation
      max_state_tokens: 32000
    converse:
      adapter: converse
      profile: converse
      max_state_tokens: 32000
      # AWS's own token goes to no other gateway unasked.
      env_key_for: { .amazonaws.com: AWS_BEARER_TOKEN_BEDROCK }

  profiles:
    jev-1.13:
      tuned:
        rerank: { lead_min: 0, injection_flag_min: 0.8 }
        answerable: { low: 0.3 }
        recall_inject: { note_min: 0.2, any_min: 0.2 }
        dedup: { low_priority_min: 0.9 }
        tension: { low_priority_min: 0.9 }
    laya: {}
    openjev: {}
    llm-emulation: {}
    converse: {}

rules:
  mode:
    - id: "off"
      when: requested == "off"
      then: { mode: "off" }
      why: It is not switched on.
    - id: shadow
      when: requested == "shadow"
      then: { mode: shadow }
      why: It is asked and recorded, and changes nothing.
    - id: uncalibrated
      when: "!calibrated && !params.allow_uncalibrated"
      then: { mode: "off", error: true }
      why: This route's probabilities are generated text. Use shadow, or set decision_model_allow_uncalibrated to true.
    - id: unfitted
      when: '!calibrated && tuned_by != "fit"'
      then: { mode: shadow }
      why: An uncalibrated route runs as shadow until `o2b decision-model thresholds fit` has tuned it on its own shadow data.
    - id: untuned
      when: tuned_by == ()
      then: { mode: shadow }
      why: It runs as shadow until `o2b decision-model thresholds fit` or `set` gives it a threshold.
    - id: enforce
      then: { mode: enforce }
      why: Its answers are applied.

  cost_gate:
    - id: spent
      when: params.cost_gate_usd > 0 && today.usd >= params.cost_gate_usd
      then: { allow: false }
      why: Today's calls have cost decision_model_cost_gate_usd.
    - id: too-dear
      when: params.cost_gate_usd > 0 && estimate_usd != () && today.usd + estimate_usd > params.cost_gate_usd
      then: { allow: false }
      why: This call would take today's cost past decision_model_cost_gate_usd.
    - id: call-cap
      when: params.daily_call_cap > 0 && estimate_usd == () && today.unpriced_calls >= params.daily_call_cap
      then: { allow: false }
      why: Today has had decision_model_daily_call_cap calls of unknown cost.
    - id: open
      then: { allow: true }
      why: It is within the day's limits.

  fit:
    - id: too-uncertain
      when: error_bound > target
      then: { allow: false }
      why: The 95% bound on its error is above the target.
    - id: nothing-opened
      when: purpose in ["answerable", "recall_inject"] && contrary < 5
      then: { allow: false }
      why: A note that nobody opened counts as useless, which means nothing until five have been opened.
    - id: loses-opened
      when: purpose in ["answerable", "recall_inject"] && ratio_exceeds(wrong, contrary, 0.1)
      then: { allow: false }
      why: It would act against more than a tenth of the notes that were opened.
    - id: fitted
      then: { allow: true }
      why: The 95% bound on its error meets the target.

tests:
  - name: a use that is not named
    decision: mode
    facts: {  }
    expect: { rule: "off" }
  - name: any route may run as shadow
    decision: mode
    facts: { requested: shadow }
    expect: { rule: shadow }
  - name: enforce on generated probabilities is an error
    decision: mode
    facts: { requested: enforce, tuned_by: fit }
    expect: { rule: uncalibrated }
  - name: a threshold set by hand does not tune such a route
    decision: mode
    params: { allow_uncalibrated: true }
    facts: { requested: enforce, tuned_by: set }
    expect: { rule: unfitted }
  - name: its own fit does
    decision: mode
    params: { allow_uncalibrated: true }
    facts: { requested: enforce, tuned_by: fit }
    expect: { rule: enforce }
  - name: a calibrated route with no thresholds
    decision: mode
    facts: { requested: enforce, calibrated: true }
    expect: { rule: untuned }
  - name: the day is spent
    decision: cost_gate
    facts: { today: { usd: 0.5 } }
    expect: { rule: spent }
  - name: one call too many
    decision: cost_gate
    facts: { today: { usd: 0.49 }, estimate_usd: 0.02 }
    expect: { rule: too-dear }
  - name: a route without prices
    decision: cost_gate
    facts: { today: { unpriced_calls: 200 } }
    expect: { rule: call-cap }
  - name: a free route has no cap
    decision: cost_gate
    facts: { today: { unpriced_calls: 200 }, estimate_usd: 0 }
    expect: { rule: open }
  - name: eight of eight is not enough
    decision: fit
    facts: { error_bound: 0.31, target: 0.05 }
    expect: { rule: too-uncertain }
  - name: a user who opens no note
    decision: fit
    facts: { purpose: recall_inject, error_bound: 0.01, target: 0.05 }
    expect: { rule: nothing-opened }
  - name: dropping every note is seldom wrong, and of no use
    decision: fit
    facts: { purpose: recall_inject, error_bound: 0.04, target: 0.05, wrong: 5, contrary: 5 }
    expect: { rule: loses-opened }
  - name: 59 of 59
    decision: fit
    facts: { error_bound: 0.0495, target: 0.05 }
    expect: { rule: fitted }
