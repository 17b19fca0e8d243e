package diff

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// wantedKey is the key of the row whose history is asked for. It finds that row in any version, whatever the key's names and types were then.
type wantedKey struct {
	newest meta.Definition
	rules  *spelling.Rules
	texts  []string // in the order of the key's columns
	values [][]byte // in the newest types; nil for a text that does not fit
	misfit error    // why a text does not fit
}

// parseKey reads the value of each key column, as a cell of a CSV file would be read.
func parseKey(table string, d meta.Definition, given map[string]string) (*wantedKey, error) {
	names := d.NamesOf(d.Key)
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no key, so its rows have no history of their own; query %s/changes/0.. with sql", table, table)
	}
	options, err := textio.NewOptions(nil, d.Options)
	if err != nil {
		return nil, err
	}
	k := &wantedKey{newest: d, rules: &options.Rules, texts: make([]string, len(names)), values: make([][]byte, len(names))}
	isGiven := make([]bool, len(names))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(names, func(key string) bool { return strings.EqualFold(key, name) })
		if i < 0 {
			return nil, fmt.Errorf("%q is not a key column of %s, whose key is %s", name, table, strings.Join(names, ", "))
		} else if isGiven[i] {
			return nil, fmt.Errorf("the key column %q is given twice; give it one value", names[i])
		}
		k.texts[i], isGiven[i] = given[name], true
	}
	if i := slices.Index(isGiven, false); i >= 0 {
		return nil, fmt.Errorf("the key of %s is %s; give a value for %q too", table, strings.Join(names, ", "), names[i])
	}
	for i, column := range d.ColumnsOf(d.Key) {
		if k.values[i], err = k.parse(i, &d.Schema.Fields[column].Type); err != nil {
			k.misfit = fmt.Errorf("the key column %q: %w", names[i], err)
		}
	}
	return k, nil
}

// parse reads a key column's text in a type. A value as the lake prints it comes first, so that one can be pasted whatever the table's text options are.
func (k *wantedKey) parse(i int, t *schema.Type) ([]byte, error) {
	text := []byte(k.texts[i])
	if value, err := scalar.Parse([]byte{}, t, text); err == nil && bytes.Equal(scalar.Format(nil, t, value), text) {
		return value, nil
	}
	format := (&spelling.Conventions{Rules: k.rules, Delimiter: ','}).ColumnFormat(new(spelling.Profile))
	value, err := new(spelling.Parser).Parse([]byte{}, &format, t, text, spelling.Quoted)
	if err != nil {
		return nil, err
	}
	return value, nil
}

// keyColumn is one column of the wanted key in an older version.
type keyColumn struct {
	field []byte // its key field; nil if the column's type cannot hold it
	// matches is set in place of field for text that was converted later, as many spellings give one value.
	matches func(value []byte) bool
}

// in returns the key's columns in a version that has a definition.
func (k *wantedKey) in(d meta.Definition) (key []keyColumn) {
	for i, column := range d.ColumnsOf(d.Key) {
		then, now := &d.Schema.Fields[column].Type, lake.FieldWithID(k.newest.Schema, d.Key[i])
		later, wanted := k.newest.Conversions.After(d.Version), k.values[i]
		forward, _ := later.Cast(then, now)
		keyOf := scalar.NewKeyEncoder(&now.Type)
		becomesWanted := func(value []byte) bool {
			if then.Kind == now.Type.Kind && now.Type.Kind == schema.String && bytes.Equal(value, wanted) { // a restore undoes a new spelling
				return true
			}
			value, err := applied(forward, value)
			return err == nil && bytes.Equal(keyOf(nil, value), keyOf(nil, wanted))
		}
		var value []byte
		var err error
		switch back, isPossible := convert.History(nil).Cast(&now.Type, &d.Schema.Fields[column]); {
		case wanted == nil || !isPossible: // the row may have been deleted before its column was altered
			value, err = k.parse(i, then)
		case then.Kind == schema.String && forward != nil:
			key = append(key, keyColumn{matches: becomesWanted})
			continue
		default:
			wasText := slices.ContainsFunc(d.Conversions.Types(now.ID), func(t *schema.Type) bool { return t.Kind == schema.String })
			if value, err = applied(back, wanted); err == nil && !wasText && !becomesWanted(value) {
				value = nil
			}
		}
		if key = append(key, keyColumn{}); err == nil && value != nil {
			key[i].field = scalar.NewKeyEncoder(then)(nil, value)
		}
	}
	return key
}

func applied(cast convert.Cast, value []byte) ([]byte, error) {
	if cast == nil {
		return value, nil
	}
	return cast([]byte{}, value)
}

// scanFor finds the row with a key by reading the key columns, where the key index cannot tell.
func scanFor(ctx context.Context, rows view.Relation, key []keyColumn) (found view.RowID, isFound bool, err error) {
	columns := rows.Projection.Key()
	scan := rows.NewScan(ctx, columns)
	var tests []view.Filter
	nodes, encoders := make([]*batch.Node, len(key)), make([]scalar.KeyEncoder, len(key))
	for i, column := range columns {
		nodes[i] = scan.Node(column)
		if encoders[i] = scalar.NewKeyEncoder(&nodes[i].Field.Type); key[i].field != nil {
			tests = append(tests, view.Filter{Passes: view.Equal, Column: column, Keys: [][]byte{key[i].field}})
		}
	}
	scan.Filter = view.AllOf(tests...)
	var picker batch.Picker
	var field []byte
	hasKey := func(row int) bool {
		for i, column := range key {
			value, _ := picker.Scalar(nodes[i].First, row)
			if column.matches != nil && !column.matches(value) {
				return false
			} else if field = encoders[i](field[:0], value); column.matches == nil && !bytes.Equal(field, column.field) {
				return false
			}
		}
		return true
	}
	err = scan.EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		picker.Index(b)
		for row, id := range ids {
			if hasKey(row) {
				found, isFound = id, true
				return errStopped
			}
		}
		return nil
	})
	if isFound {
		err = nil
	}
	return found, isFound, err
}
