package manifest

import (
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Growth bounds the size at which a file is served once it has lost rows, so that a listing need not open the file.
// parquetio.Growth documents the fields. Group and GroupRows are 0 for a file of one row group.
type Growth struct {
	Rows      int64 `json:"rows"`
	File      int64 `json:"file"`
	Group     int64 `json:"group,omitempty"`
	Row       int64 `json:"row,omitempty"`
	GroupRows int64 `json:"group_rows,omitempty"`
}

func growthOf(w *parquetio.Writer, s schema.Schema) *Growth {
	g, isBounded := w.Growth(s)
	if !isBounded {
		return nil
	} else if g.GroupRows == g.Rows {
		g.Group, g.GroupRows = 0, 0
	}
	return (*Growth)(&g)
}
