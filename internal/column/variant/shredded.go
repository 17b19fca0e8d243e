package variant

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// The names of the fields in a variant's groups.
const metadataName, valueName, typedName = "metadata", "value", "typed_value"

// IsGroup reports whether a type has the form in which Parquet stores a variant, shredded or not.
func IsGroup(t *schema.Type) bool {
	i := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Name == metadataName })
	return t.Kind == schema.Struct && i >= 0 && isBinary(&t.Fields[i].Type) && areValueFields(slices.Delete(slices.Clone(t.Fields), i, i+1))
}

func isBinary(t *schema.Type) bool { return t.Kind == schema.Binary && t.Length == 0 }

// areValueFields reports whether the fields are a value, a typed_value, or one of each.
func areValueFields(fields []schema.Field) bool {
	isOther := func(f schema.Field) bool {
		return (f.Name != valueName || !isBinary(&f.Type)) && (f.Name != typedName || !isShredding(&f.Type))
	}
	return (len(fields) == 1 || len(fields) == 2 && fields[0].Name != fields[1].Name) && !slices.ContainsFunc(fields, isOther)
}

func isShredding(t *schema.Type) bool {
	isOther := func(f schema.Field) bool { return f.Type.Kind != schema.Struct || !areValueFields(f.Type.Fields) }
	if t.Kind.IsNested() {
		return t.Kind != schema.Map && len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, isOther)
	}
	return t.Kind != schema.Duration
}

// shredding is a group that holds one value: a whole variant, a field of an object, or an element of an array.
type shredding struct {
	*batch.Node
	key          []byte
	value, typed *batch.Node     // either may be nil
	members      []shredding     // the children of typed
	isShredded   map[string]bool // the set of the members' keys
}

func child(group *batch.Node, name string) *batch.Node {
	if i := slices.IndexFunc(group.Children, func(n batch.Node) bool { return n.Field.Name == name }); i >= 0 {
		return &group.Children[i]
	}
	return nil
}

func shreddingOf(group *batch.Node) shredding {
	s := shredding{Node: group, key: []byte(group.Field.Name), value: child(group, valueName), typed: child(group, typedName)}
	if s.typed == nil || s.typed.Children == nil {
		return s
	}
	s.isShredded = map[string]bool{}
	for i := range s.typed.Children {
		member := &s.typed.Children[i]
		s.members, s.isShredded[member.Field.Name] = append(s.members, shreddingOf(member)), true
	}
	return s
}

// Assembler rebuilds variants from the leaves of their group, and outputs them as a single leaf of JSON text.
type Assembler struct {
	decoder
	root      shredding
	metadata  *batch.Node
	columns   []batch.Column // one for each leaf of the group, like positions
	positions []position
}

type position struct{ entry, value int }

// NewAssembler returns an Assembler for a field, at any depth, whose type satisfies IsGroup.
func NewAssembler(group *batch.Node) *Assembler {
	leaves := group.End - group.First
	return &Assembler{root: shreddingOf(group), metadata: child(group, metadataName), columns: make([]batch.Column, leaves), positions: make([]position, leaves)}
}

// Start begins a batch. The batch must have the group's layout, but needs only the group's leaves filled.
func (a *Assembler) Start(b *batch.Batch) {
	copy(a.columns, b.Columns[a.root.First:])
	clear(a.positions)
}

// More reports whether the batch has another row.
func (a *Assembler) More() bool { return a.positions[0].entry < len(a.columns[0].Def) }

var errLevels = damaged("its columns disagree about its nulls or lengths")

// NextRow appends the entries of the next row. A row has one entry, unless the group is in a list or map.
func (a *Assembler) NextRow(out *batch.Column) error {
	for rep, rowStart := uint8(0), len(out.Data); ; {
		def := min(a.def(a.root.Node), a.root.Def)
		out.AppendEntry(rep, def)
		var err error
		if def < a.root.Def {
			err = a.skip(a.root.Node)
		} else if err = a.variant(out); err == nil && len(out.Data)-rowStart > maxBytes {
			err = errTooLarge
		}
		if err != nil {
			return err
		}
		rep = a.rep(a.root.First)
		for leaf := a.root.First; leaf < a.root.End; leaf++ {
			if a.rep(leaf) != rep || rep > a.root.Rep {
				return errLevels
			}
		}
		if rep == 0 {
			return nil
		}
	}
}

func (a *Assembler) variant(out *batch.Column) error {
	metadata, _, err := a.take(a.metadata)
	if a.out = out.Data; err == nil {
		err = a.start(metadata)
	}
	if err == nil {
		err = a.assemble(&a.root, 0)
	}
	if err == nil {
		out.Data, out.Spans = a.out, append(out.Spans, batch.Span{Start: uint32(len(out.Data)), End: uint32(len(a.out))})
	}
	return err
}

func (a *Assembler) leaf(i int) (*batch.Column, *position) {
	return &a.columns[i-a.root.First], &a.positions[i-a.root.First]
}

// def returns the definition level of a field's next entry, or 0 if there is none.
func (a *Assembler) def(n *batch.Node) uint8 {
	if c, at := a.leaf(n.First); at.entry < len(c.Def) {
		return c.Def[at.entry]
	}
	return 0
}

func (a *Assembler) rep(leaf int) uint8 {
	if c, at := a.leaf(leaf); at.entry < len(c.Rep) {
		return c.Rep[at.entry]
	}
	return 0
}

func (a *Assembler) has(n *batch.Node) bool { return n != nil && a.def(n) >= n.Def }

// skip consumes a field that is null or an empty list. It fails unless all the field's leaves agree on that.
func (a *Assembler) skip(n *batch.Node) error {
	if n == nil {
		return nil
	}
	def := a.def(n)
	for leaf := n.First; leaf < n.End; leaf++ {
		c, at := a.leaf(leaf)
		if at.entry == len(c.Def) || c.Def[at.entry] != def || def == c.MaxDef {
			return errLevels
		}
		at.entry++
	}
	return nil
}

// take consumes an entry of a scalar field, and returns its value unless it is null.
func (a *Assembler) take(n *batch.Node) (value []byte, isPresent bool, err error) {
	if !a.has(n) {
		return nil, false, a.skip(n)
	}
	c, at := a.leaf(n.First)
	if at.entry == len(c.Def) {
		return nil, false, errLevels
	}
	at.entry, at.value = at.entry+1, at.value+1
	return c.Value(at.value - 1), true, nil
}

// assemble writes the next value of a group. A missing value is written as null.
func (a *Assembler) assemble(s *shredding, depth int) error {
	value, hasValue, err := a.take(s.value)
	switch {
	case err != nil:
	case !a.has(s.typed):
		if !hasValue {
			value = []byte{basicPrimitive}
		}
		if err = a.skip(s.typed); err == nil {
			err = a.value(a.addInput(value), depth)
		}
	case hasValue && (s.typed.Field.Type.Kind != schema.Struct || len(value) == 0 || value[0]&3 != basicObject):
		err = damaged("it has both a value and a typed_value, which only an object may")
	case s.typed.Field.Type.Kind == schema.Struct:
		err = a.assembleObject(s, value, depth)
	case s.typed.Field.Type.Kind == schema.List:
		err = a.assembleArray(s, depth)
	default:
		if value, _, err = a.take(s.typed); err == nil {
			err = a.scalar(&s.typed.Field.Type, value)
		}
	}
	if err != nil {
		return err
	}
	return a.checkSize()
}

// assembleObject merges the shredded fields with rest, which is an encoded object of the other fields, or empty.
func (a *Assembler) assembleObject(s *shredding, rest []byte, depth int) (err error) {
	base := len(a.members)
	if len(rest) > 0 {
		err = a.pushMembers(a.addInput(rest))
	}
	for _, m := range a.members[base:] {
		if s.isShredded[string(m.key)] {
			return damaged("the key %.80q is both shredded and in the value", m.key)
		}
	}
	for i := 0; i < len(s.members) && err == nil; i++ {
		if m := &s.members[i]; a.has(m.value) || a.has(m.typed) {
			a.members = append(a.members, member{key: m.key, shredded: m})
		} else if err = a.skip(m.value); err == nil {
			err = a.skip(m.typed)
		}
	}
	if err != nil {
		return err
	}
	return a.object(base, func(m member) error {
		if m.shredded != nil {
			return a.assemble(m.shredded, depth+1)
		}
		return a.value(m.value, depth+1)
	}, depth)
}

func (a *Assembler) assembleArray(s *shredding, depth int) error {
	if a.def(s.typed) == s.typed.Def {
		a.out = append(a.out, "[]"...)
		return a.skip(s.typed)
	}
	for mark := byte('['); mark == '[' || a.rep(s.typed.First) == s.typed.Rep; mark = ',' {
		a.out = append(a.out, mark)
		if err := a.assemble(&s.members[0], depth+1); err != nil {
			return err
		}
	}
	a.out = append(a.out, ']')
	return nil
}
