package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// op is what a value of the op column means.
type op byte

const (
	opUnknown op = iota
	opUpsert
	opUpdate // an upsert that may be the other half of a before-image
	opDelete
	opBefore // a row as it was before an update
	opSkip   // a feed's record that is about no row
	opTruncate
)

// feedOps has the words of common change feeds, in lower case. A full load, as that of DMS, has no word at all.
var feedOps = func() map[string]op {
	ops := map[string]op{"": opUpsert}
	for meaning, words := range map[op]string{
		opUpsert:   "i c r +i ins insert inserted create created read upsert load init snapshot refresh bootstrap-insert",
		opUpdate:   "u +u upd update updated modify modified replace update_after update_postimage update-insert",
		opDelete:   "d -d del delete deleted remove removed update-delete",
		opBefore:   "-u update_before update_preimage",
		opSkip:     "bootstrap-start bootstrap-complete",
		opTruncate: "t truncate",
	} {
		for word := range strings.FieldsSeq(words) {
			ops[word] = meaning
		}
	}
	return ops
}()

// sqlServerOps apply only to SQL Server's own column, since other feeds number their operations differently.
var sqlServerOps = map[string]op{"1": opDelete, "2": opUpsert, "3": opBefore, "4": opUpdate, "5": opUpsert}

const sqlServerOpColumn = "__$operation"

// vocabulary returns the meaning of each value of the op column.
func (o *Options) vocabulary() (map[string]op, error) {
	if o.OpColumn == "" && len(o.OpValues) > 0 {
		return nil, errors.New("--op-values gives meanings to the values of a column; name that with --op-column")
	}
	ops, given := maps.Clone(feedOps), map[string]op{}
	if strings.HasSuffix(strings.ToLower(o.OpColumn), sqlServerOpColumn) {
		maps.Copy(ops, sqlServerOps)
	}
	for _, pair := range o.OpValues {
		at := strings.LastIndexByte(pair, '=')
		word := strings.ToLower(strings.TrimSpace(pair[:max(at, 0)]))
		meaning := map[string]op{"upsert": opUpdate, "delete": opDelete, "skip": opSkip}[strings.ToLower(strings.TrimSpace(pair[at+1:]))]
		if at < 0 || meaning == opUnknown {
			return nil, fmt.Errorf("--op-values has %q; write each as VALUE=upsert, VALUE=delete or VALUE=skip", pair)
		}
		if other, isGiven := given[word]; isGiven && other != meaning {
			return nil, fmt.Errorf("--op-values gives %q two meanings, as letter case does not count; keep one", word)
		}
		given[word] = meaning
	}
	maps.Copy(ops, given)
	return ops, nil
}

// meaningOf returns the meaning of a value of the op column. It fails for a truncate and for an unknown value.
func (x *extractor) meaningOf(value []byte) (op, error) {
	value = bytes.TrimSpace(value)
	x.word = append(x.word[:0], value...)
	for i, c := range x.word {
		if 'A' <= c && c <= 'Z' {
			x.word[i] += 'a' - 'A'
		}
	}
	meaning, isKnown := x.ops[string(x.word)]
	if !isKnown { // it may have capitals outside ASCII
		meaning = x.ops[strings.ToLower(string(value))]
	}
	switch {
	case meaning == opTruncate:
		return meaning, fmt.Errorf("the value %q means a truncate, which an upsert cannot apply; empty the table with TRUNCATE in sql, "+
			"and upsert the rows after this one, or to pass over it, give %s", value, opValuesFlag(value, "skip"))
	case meaning != opUnknown:
		return meaning, nil
	case bytes.HasPrefix(value, []byte("{")):
		return meaning, x.objectAsOp(value)
	}
	return meaning, fmt.Errorf("the value %.80q is not a known operation; say what it means, with %s, or with upsert or skip in place of delete",
		value, opValuesFlag(value, "delete"))
}

// opValuesFlag returns the flag that gives a value a meaning, quoted for a shell. The flag takes a line of CSV.
func opValuesFlag(value []byte, meaning string) string {
	pair := fmt.Sprintf("%.80s=%s", value, meaning)
	if strings.ContainsAny(pair, `,"`) {
		pair = `"` + strings.ReplaceAll(pair, `"`, `""`) + `"`
	}
	return "--op-values '" + strings.ReplaceAll(pair, "'", `'\''`) + "'"
}

// objectAsOp returns the error for an op column that holds a JSON object. It suggests the field that was likely meant.
func (x *extractor) objectAsOp(object []byte) error {
	field, members := "FIELD", membersOf(object)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if word := textOf(members[name]); len(word) > 0 && x.ops[strings.ToLower(string(word))] != opUnknown {
			field = name
			break
		}
	}
	return fmt.Errorf("the value %.80q is an object, not an operation; name the field that holds that, as in --op-column %s.%s", object, x.options.OpColumn, field)
}

var errLoneBeforeImage = errors.New("it is a row as it was before an update, and no row after that update has its key; " +
	"if updates can change keys, give --op-values '-U=delete', or if the new row comes in a later input, '-U=skip', with the feed's own word for -U")

var errLonePreimage = errors.New("it is an update_preimage, and no update_postimage has its key; give one command all the files of a commit, " +
	"or if updates can change keys, put delete in place of update_preimage in the input")

// images pairs the before-images of one key with their after-images. A before-image with no partner may mean that an update
// changed the key, which would leave the old row behind, so it is refused.
type images struct {
	spare      int   // after-images whose before-images have not come
	isLone     bool  // the last mutation is a before-image with no partner, and matters
	ordinal    int64 // of that before-image
	isOpen     bool  // a before-image waits for its partner
	isPreimage bool  // that before-image has a _change_type
}

// note takes the key's next mutation. counts is false if the mutation could not change the key's row.
func (m *images) note(next *mutation, counts bool) {
	switch {
	case next.action == before && m.spare > 0:
		m.spare--
	case next.action == before:
		m.isOpen, m.isLone, m.ordinal, m.isPreimage = true, counts, next.ordinal, next.explicit
	case m.isOpen:
		m.isOpen, m.isLone = false, false
	case next.isUpdate:
		m.spare++
	}
}

// OpPath returns the path of the op column if its name can mean a nested field, and otherwise nil.
func OpPath(opColumn string) []string {
	if path, rest, err := evolve.CutPath(opColumn); err == nil && rest == "" && len(path) > 1 {
		return path
	}
	return nil
}

// nestedOp locates an op column such as _cdc.op in a batch. It serves the rows that have no column of exactly that name.
type nestedOp struct {
	node *batch.Node // nil if the batch has no such field
	// inside is the rest of the path, within the JSON text that the node holds. Text input gives an object as JSON text,
	// unless the table has a struct for it.
	inside []string
}

func findNestedOp(layout *batch.Layout, path []string) (at nestedOp) {
	for members := layout.Columns; len(path) > 0; members, path = at.node.Children, path[1:] {
		i := slices.IndexFunc(members, func(n batch.Node) bool { return strings.EqualFold(n.Field.Name, path[0]) })
		if i < 0 {
			break
		}
		if at.node = &members[i]; !at.node.Field.Type.Kind.IsNested() {
			return nestedOp{at.node, path[1:]}
		} else if at.node.Field.Type.Kind != schema.Struct {
			break
		}
	}
	return nestedOp{}
}

// opOf returns a row's value in the op column, which is nil for a null, and notes whether the row has that column.
func (x *extractor) opOf(row int) ([]byte, error) {
	if x.options.OpColumn == "" {
		return nil, nil
	}
	if !x.isAbsent(len(x.columns)+opColumn, row) {
		x.sawOp = true
		return x.controlValue(opColumn, row), nil
	}
	if x.nestedOp.node == nil {
		return nil, nil
	}
	value, hasValue := x.picker.Scalar(x.nestedOp.node.First, row)
	if !hasValue {
		return nil, nil
	}
	value = scalar.Format(nil, &x.nestedOp.node.Field.Type, value)
	for _, name := range x.nestedOp.inside {
		members := membersOf(value)
		if members == nil && len(value) > 0 && string(value) != "null" {
			return nil, fmt.Errorf("the value %.80q is not an object, so it has no field %q; correct it, or correct --op-column", value, name)
		}
		if value = memberNamed(members, name); value == nil {
			return nil, nil
		}
	}
	if x.sawOp = true; len(x.nestedOp.inside) > 0 {
		value = textOf(value)
	}
	return value, nil
}

// membersOf returns the members of a JSON object, or nil for any other text.
func membersOf(object []byte) (members map[string]jsontext.Value) {
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	return members
}

func memberNamed(members map[string]jsontext.Value, name string) []byte {
	if value, found := members[name]; found {
		return value
	}
	for other, value := range members {
		if strings.EqualFold(other, name) {
			return value
		}
	}
	return nil
}

// textOf returns a JSON string's content, nil for null, and any other value as it is.
func textOf(value jsontext.Value) []byte {
	switch value.Kind() {
	case 'n':
		return nil
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // it has been parsed
		return text
	}
	return value
}
