# yaml-language-server: $schema=../../schemas/triggers.schema.json
policy: triggers

params:
  snooze_days: 7
