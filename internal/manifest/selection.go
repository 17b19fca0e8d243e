package manifest

// Selection is some rows of a file, and the change that a commit made to them.
type Selection struct {
	File    File    `json:"file"`
	Only    *Bitmap `json:"only,omitempty"` // the positions of the rows; nil for all live rows
	Rows    int64   `json:"rows"`
	Change  string  `json:"change"`
	Version int64   `json:"version"`
	Time    int64   `json:"time"`

	Since int64 `json:"-"` // if set, the rows that earlier versions wrote are left out
}

// The values of a Selection's Change.
const (
	Insert    = "insert"
	Preimage  = "update_preimage"
	Postimage = "update_postimage"
	Delete    = "delete"
)

// IsRemoval reports whether the commit took these rows out of the table.
func (s *Selection) IsRemoval() bool { return s.Change == Delete || s.Change == Preimage }

// Whole selects all live rows of a file.
func Whole(f File, change string) Selection {
	return Selection{File: f, Rows: f.Rows, Change: change, Version: f.Written, Time: f.Time}
}

// Slices visits the bitmaps and the row lineage that the selection refers to.
func (s *Selection) Slices(visit func(*Slice)) {
	for _, b := range []*Bitmap{s.File.Bitmap, s.File.Dropped, s.Only} {
		for ; b != nil; b = b.Under {
			visit(&b.Slice)
		}
	}
	if s.File.Lineage != nil {
		visit(&s.File.Lineage.Slice)
	}
}

// Objects calls visit with the name of each object that the selection needs, at least once.
func (s Selection) Objects(visit func(name string)) {
	visit(s.File.Object)
	s.Slices(func(slice *Slice) { visit(slice.Object) })
}
