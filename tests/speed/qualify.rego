package lessons

import rego.v1

scopes := ["git", "testing"]

blocked := "denied" if {
	input.approval != null
	input.approval.decision == "denied"
} else := "unconfirmed" if {
	input.preference.status != "confirmed"
} else := "scope_not_enabled" if {
	input.preference.scope == null
} else := "scope_not_enabled" if {
	not input.preference.scope in scopes
} else := "low_confidence" if {
	input.preference.confidence != "high"
} else := "not_approved" if {
	input.approval == null
} else := "promotable"
