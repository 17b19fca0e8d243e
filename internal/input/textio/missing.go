package textio

import (
	"slices"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
)

// givenFields tells which fields of each struct, or of the row, some object has had. A struct is known
// by its first field, and is absent until it has had an object, since a null or an empty list omits nothing.
type givenFields map[*batch.Node][]bool

// note adds the fields of one object. It does nothing on a nil map, which is that of a read that needs no field.
func (g givenFields) note(fields []batch.Node, given []bool) {
	if g != nil {
		g.add(&fields[0], given)
	}
}

func (g givenFields) add(first *batch.Node, given []bool) {
	known := g[first]
	if known == nil {
		g[first] = slices.Clone(given)
	}
	for i := range known {
		known[i] = known[i] || given[i]
	}
}

// omissions finds a needed field that no row of a file has. The parsers of its blocks share it.
type omissions struct {
	needed convert.Needed
	mutex  sync.Mutex
	given  givenFields
}

// startBlock returns where a block's parser notes its objects.
func (o *omissions) startBlock() givenFields {
	if o.needed == nil {
		return nil
	}
	return givenFields{}
}

func (o *omissions) endBlock(block givenFields) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.given == nil {
		o.given = givenFields{}
	}
	for first, given := range block {
		o.given.add(first, given)
	}
}

// noteHeader takes the cell of each column, or -1, for all the rows of a delimited file.
func (o *omissions) noteHeader(columns []batch.Node, cells []int) {
	given, header := make([]bool, len(cells)), o.startBlock()
	for column, cell := range cells {
		given[column] = cell >= 0
	}
	header.note(columns, given)
	o.endBlock(header)
}

// check fails if a file that has been read has rows, and a needed field that neither they nor its folders give.
func (o *omissions) check(columns []batch.Node, defaults map[int][]byte, rows int64) error {
	if o.needed == nil || rows == 0 {
		return nil
	}
	for column := range defaults {
		o.given[&columns[0]][column] = true
	}
	if name := o.firstIn(columns); name != "" {
		return &ColumnsError{Err: convert.OmittedColumn(name)}
	}
	return nil
}

// firstIn returns the dotted path of the first omitted field among some, at any depth, or "".
func (o *omissions) firstIn(fields []batch.Node) string {
	for i := range fields {
		if given := o.given[&fields[0]]; given != nil && !given[i] && o.needed(&fields[i].Field) {
			return fields[i].Field.Name
		}
		if member := o.firstIn(fields[i].Children); member != "" {
			return fields[i].Field.Name + "." + member
		}
	}
	return ""
}
