package manifest

import "cmp"

func Files(records []Entry) []File {
	files := make([]File, len(records))
	for i, r := range records {
		files[i] = r.File
	}
	return files
}

// Entry says that a file, less the rows in its bitmap, is part of the versions [From, To).
type Entry struct {
	File File  `json:"file"`
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"` // 0 while it is part of the newest version
}

// DeriveWritten sets the file's Written, which is not stored until the file is revised.
func (r *Entry) DeriveWritten() {
	if r.File.Revised == 0 {
		r.File.Written = r.From
	}
}

// Versions returns those that the record is part of. A live one is taken to last for ever.
func (r Entry) Versions() Span {
	return Span{First: r.From, Last: cmp.Or(r.To, Forever) - 1}
}

// Forever is beyond every version.
const Forever = 1 << 62
