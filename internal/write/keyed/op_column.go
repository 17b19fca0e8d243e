package keyed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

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
