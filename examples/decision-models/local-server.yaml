# yaml-language-server: $schema=../../schemas/decision-models.schema.json
policy: decision-models

# A preset for a llama.cpp server on this machine. Choose it with decision_model_provider: local-llama.

tables:
  presets:
    local-llama:
      adapter: llm-emulation
      base_url: http://127.0.0.1:8080/v1
      model: local
      profile: llm-emulation
      max_state_tokens: 4000
      input_price_usd_per_mtok: 0
      output_price_usd_per_mtok: 0
