package hudi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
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

// mergeFields locates the key, the ordering fields and the delete conditions in rows of one layout.
type mergeFields struct {
	*batch.Layout
	isHudi0          bool
	key, ordering    []int // leaves
	orderKeys        []scalar.KeyEncoder
	keyLabels        []string // set if the key is made of several fields
	deleteConditions []deleteCondition
	text             []byte
}

// deleteCondition makes a record a delete if a leaf has one of some values: true in _hoodie_is_deleted, D or -U in _hoodie_operation, or
// the table's hoodie.payload.delete.marker.
type deleteCondition struct {
	leaf  int
	texts []string
	gives flags
}

// leafOf returns the leaf at a dotted path, or -1 if there is none or it is repeated.
func leafOf(l *batch.Layout, field string) int {
	return slices.IndexFunc(l.Leaves, func(leaf batch.Leaf) bool { return leaf.MaxRep == 0 && strings.EqualFold(leaf.Name(), field) })
}

// isSpelledAsInJava reports whether Hudi's text for a value is the same as ours.
func isSpelledAsInJava(t *schema.Type) bool {
	return t.Kind == schema.String || t.Kind == schema.Bool || t.Kind.IsInteger()
}

func (c *config) keyFields() []string {
	if c.hasMetaFields {
		return []string{keyColumn}
	}
	return c.key
}

func (c *config) mergeFieldsIn(l *batch.Layout) (*mergeFields, error) {
	r, key := &mergeFields{Layout: l, isHudi0: c.isHudi0}, c.keyFields()
	// Hudi's releases differ on whether a complex key with one field includes the field's name.
	if !c.hasMetaFields && (len(key) == 0 || len(key) == 1 && !strings.HasPrefix(c.keyGenerator, "simple") && !strings.HasPrefix(c.keyGenerator, "non")) {
		return nil, unsupported("log files without meta fields, under the key generator " + c.keyGenerator)
	} else if len(key) > 1 {
		r.keyLabels = key
	}
	for _, field := range key {
		leaf := leafOf(l, field)
		if r.key = append(r.key, leaf); leaf < 0 || !isSpelledAsInJava(&l.Leaves[leaf].Field.Type) {
			return nil, unsupported(fmt.Sprintf("log files without meta fields, and a key field %q that is no string or integer in them", field))
		}
	}
	for _, field := range c.ordering {
		// Writers set a default ordering field that the table may lack. Then all records tie.
		if leaf := leafOf(l, field); c.isOrdered() && leaf >= 0 {
			r.ordering, r.orderKeys = append(r.ordering, leaf), append(r.orderKeys, scalar.NewKeyEncoder(&l.Leaves[leaf].Field.Type))
		} else if c.isOrdered() && (l.Schema.Find(field) >= 0 || c.dropsColumns && slices.Contains(c.partitionBy, field) && len(c.ordering) > 1) {
			return nil, unsupported(fmt.Sprintf("the ordering field %q, which has no single value in data files", field))
		}
	}
	for field, texts := range map[string][]string{deletedColumn: {"true"}, operationColumn: {"D", "-U"}, c.deleteField: {c.deleteMarker}} {
		if leaf := leafOf(l, field); leaf >= 0 && !isSpelledAsInJava(&l.Leaves[leaf].Field.Type) {
			return nil, unsupported(fmt.Sprintf("the delete marker %q of type %s", field, l.Leaves[leaf].Field.Type))
		} else if leaf >= 0 {
			condition := deleteCondition{leaf, texts, isDelete}
			if field == deletedColumn && c.isDeletedBeatsBase {
				condition.gives |= beatsBase
			}
			r.deleteConditions = append(r.deleteConditions, condition)
		}
	}
	return r, nil
}

var errNoKey = errors.New("a record has no key")

// appendKey spells a row's key as Hudi does, since a delete block has only that text.
func (r *mergeFields) appendKey(dst []byte, p *batch.Picker, row int) ([]byte, error) {
	for i, leaf := range r.key {
		value, has := p.Scalar(leaf, row)
		if r.keyLabels != nil {
			dst = append(append(append(dst, ","[:min(i, 1)]...), r.keyLabels[i]...), ':')
		}
		switch {
		case len(value) > 0:
			dst = scalar.Format(dst, &r.Leaves[leaf].Field.Type, value)
		case r.keyLabels == nil:
			return dst, errNoKey
		case has:
			dst = append(dst, "__empty__"...)
		default:
			dst = append(dst, "__null__"...)
		}
	}
	return dst, nil
}

// fillRecord sets a record's ordering value and flags from a row.
func (r *mergeFields) fillRecord(to *record, p *batch.Picker, row int) {
	isDefault := false
	to.ordering = to.ordering[:0]
	for i, leaf := range r.ordering {
		value, has := p.Scalar(leaf, row)
		if isInt := r.Leaves[leaf].Field.Type.Kind == schema.Int32; has {
			to.ordering, isDefault = r.orderKeys[i](to.ordering, value), isInt && batch.Int(value) == 0
		} else if isDefault = true; isInt && !r.isHudi0 { // Hudi 1 takes a null for an int 0
			to.ordering = scalar.AppendIntKey(to.ordering, 0)
		} else {
			to.ordering, to.flags = append(to.ordering, scalar.KeyNull), to.flags|hasNullOrder
		}
	}
	for _, condition := range r.deleteConditions {
		value, has := p.Scalar(condition.leaf, row)
		if !has || to.is(isOfBase) {
			continue
		}
		r.text = scalar.Format(r.text[:0], &r.Leaves[condition.leaf].Field.Type, value)
		if slices.Contains(condition.texts, string(r.text)) {
			if to.flags |= condition.gives; isDefault && len(r.ordering) == 1 && !r.isHudi0 {
				to.flags |= isUnordered
			}
		}
	}
}

// fillDelete sets a record from an entry of a delete block.
func (r *mergeFields) fillDelete(to *record, ordering []deleteOrdering) (err error) {
	to.flags, to.ordering, to.cells = isDelete, to.ordering[:0], to.cells[:0]
	if r.isHudi0 { // Hudi 0.x compares the entry's ordering value only with the log record before it
		to.flags |= beatsBase | yields
	}
	if len(r.ordering) == 0 || isDefault(ordering) || r.isHudi0 && !ordering[0].hasClassOf(&r.Leaves[r.ordering[0]].Field.Type) {
		to.flags |= isUnordered
		return nil
	} else if len(ordering) != len(r.ordering) {
		return unsupported(fmt.Sprintf("a delete with %d ordering values for %d fields", len(ordering), len(r.ordering)))
	}
	for i := 0; i < len(ordering) && err == nil; i++ {
		to.ordering, err = ordering[i].appendAs(to.ordering, &r.Leaves[r.ordering[i]].Field.Type)
	}
	return err
}
