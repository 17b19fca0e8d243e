package manifest

import "cmp"

// Files returns the files of some manifest entries.
func Files(entries []Entry) []File {
	files := make([]File, len(entries))
	for i, r := range entries {
		files[i] = r.File
	}
	return files
}

// Entry is a manifest entry. It says that a file, without its deleted rows, is part of the versions [From, To).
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

// Versions returns the versions that include the entry. A live entry lasts Forever.
func (r Entry) Versions() Span {
	return Span{First: r.From, Last: cmp.Or(r.To, Forever) - 1}
}

// Forever is beyond every version.
const Forever = 1 << 62
