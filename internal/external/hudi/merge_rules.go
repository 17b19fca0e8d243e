package hudi

import (
	"cmp"
	"strings"
)

const (
	byCommitTime = "COMMIT_TIME_ORDERING"
	byEventTime  = "EVENT_TIME_ORDERING"

	overwritePayload = "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"
	defaultPayload   = "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
	eventTimePayload = "org.apache.hudi.common.model.EventTimeAvroPayload"
)

// mergeRules decides which record of a key wins. "Greater" means the greater ordering value, and on a tie the later record.
//
//	table version  merge mode or payload class                              among log records  against the base file
//	8 and 9        EVENT_TIME_ORDERING, Default..., EventTimeAvro..., none  greater            greater
//	8 and 9        COMMIT_TIME_ORDERING, OverwriteWithLatest...             later              later
//	3 to 6         Default..., EventTimeAvro...                             greater            greater
//	3 to 6         OverwriteWithLatest..., none                             greater            later
type mergeRules struct {
	ordering []string
	// ordersLogs means that the ordering fields decide among the log records of a key, and ordersBase that they decide between the winning
	// log record and the base file's row. Otherwise the later record wins.
	ordersLogs, ordersBase bool
	// isHudi0 selects the rules of Hudi 0.x for deletes. There, an entry of a delete block loses only to the log record before it, and
	// only if that record has a greater ordering value of the same Java class.
	isHudi0 bool
	// isDeletedBeatsBase means that _hoodie_is_deleted deletes the base file's row whatever its ordering value.
	isDeletedBeatsBase bool
	// laterWins means that the table is known to let a write replace a stored row that has a greater ordering value.
	laterWins                 bool
	deleteField, deleteMarker string
	unsupportedMerge          string // an unsupported merge feature, which is refused only in a slice with log blocks
}

// isOrdered reports whether the ordering fields decide anything.
func (m *mergeRules) isOrdered() bool { return m.ordersLogs || m.ordersBase }

// mergeRulesOf infers a missing merge mode as Hudi 1.x does: from the payload class, the merger, or the presence of an ordering field.
// Below table version 8, a table with no merge mode follows Hudi 0.x, which knows only payload classes.
func mergeRulesOf(p properties, tableVersion int) mergeRules {
	m := mergeRules{
		ordering:     p.list("table.ordering.fields", "table.precombine.field"),
		deleteField:  p.get("record.merge.property.hoodie.payload.delete.field", "payload.delete.field"),
		deleteMarker: p.get("record.merge.property.hoodie.payload.delete.marker", "payload.delete.marker"),
	}
	payload, merger := p.get("compaction.payload.class"), p.get("record.merge.strategy.id", "compaction.record.merger.strategy")
	ofPayload, isKnownPayload := map[string]string{"": "", overwritePayload: byCommitTime, defaultPayload: byEventTime, eventTimePayload: byEventTime}[payload]
	ofMerger, isKnownMerger := map[string]string{
		"":                                     "",
		"00000000-0000-0000-0000-000000000000": "", // leaves it to the payload class
		"ce9acb64-bde0-424c-9b91-f6ebba25356d": byCommitTime,
		"eeb8d96f-b1e4-49fd-bbf8-28ac514178e5": byEventTime,
	}[merger]
	declared := strings.ToUpper(p.get("record.merge.mode"))
	mode := cmp.Or(declared, ofPayload, ofMerger, byEventTime)
	m.laterWins, m.isHudi0 = mode == byCommitTime, tableVersion < 8 && declared == ""
	m.ordersBase = mode == byEventTime && len(m.ordering) > 0
	if m.ordersLogs = m.ordersBase; m.isHudi0 {
		// Every payload class picks among log records by the ordering field, which the log reader finds only at the top level.
		m.ordersLogs = len(m.ordering) > 0 && !strings.Contains(m.ordering[0], ".")
		m.ordersBase = m.ordersBase && payload != "" // the default is overwritePayload
		m.isDeletedBeatsBase = payload == eventTimePayload
	}
	switch partial := p.get("table.partial.update.mode"); {
	case !isKnownPayload:
		m.unsupportedMerge = "the payload class " + payload
	case !isKnownMerger:
		m.unsupportedMerge = "the record merger " + merger
	case mode != byCommitTime && mode != byEventTime:
		m.unsupportedMerge = "the merge mode " + mode
	case partial != "" && partial != "NONE" && partial != "KEEP_VALUES":
		m.unsupportedMerge = "the partial update mode " + partial
	case (m.deleteField == "") != (m.deleteMarker == ""):
		m.unsupportedMerge = "only one of hoodie.payload.delete.field and hoodie.payload.delete.marker"
	}
	return m
}
