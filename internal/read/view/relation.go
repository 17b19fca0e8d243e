package view

import "lakefs-mount/internal/manifest"

// Relation is the rows of some served files, as a query reads them.
type Relation struct {
	Projection *Projection
	Files      []*ServedFile
}

// RelationOfFiles returns a relation of the live rows of some stored files.
func (p *Projection) RelationOfFiles(files []manifest.File) Relation {
	r := Relation{Projection: p}
	for _, f := range files {
		r.Files = append(r.Files, p.Serve(f))
	}
	return r
}

// RelationOfSelections returns a relation with a served file for each selection.
func (p *Projection) RelationOfSelections(selections []manifest.Selection) Relation {
	r := Relation{Projection: p}
	for i := range selections {
		r.Files = append(r.Files, &ServedFile{projection: p, rows: selections[i : i+1]})
	}
	return r
}

// Count returns the number of rows.
func (r Relation) Count() (rows int64) {
	for _, number := range r.Files {
		rows += number.count()
	}
	return rows
}

func (s *ServedFile) count() (rows int64) {
	for i := range s.rows {
		rows += s.rows[i].Rows
	}
	return rows
}

// RowID identifies a row in a relation. Ids sort as their rows are stored.
type RowID int64

// NewRowID returns the id of the row at a position in one of a relation's Files.
func NewRowID(number int, position uint32) RowID { return RowID(number)<<32 | RowID(position) }

// File returns the number of the row's file in its relation.
func (id RowID) File() int { return int(id >> 32) }

// Position returns the row's position in its file.
func (id RowID) Position() uint32 { return uint32(id) }
