package attached

import (
	"maps"
	"sync"
	"time"

	"lakefs-mount/internal/read/view"
)

// listed keeps the names that were shown in folders which follow the table, as a name alone does not lead to a source's file.
type listed struct {
	mutex  sync.Mutex
	files  map[[2]string]listedFile // by folder and name
	pruned time.Time
}

type listedFile struct {
	folder  *Folder // has no parts
	file    *view.ServedFile
	expires time.Time
}

// KeepListed makes Recall find the parts of a folder, which is at some path, for a term.
func (t *Table) KeepListed(path string, f *Folder, term time.Duration) {
	l, now := &t.listed, time.Now()
	named, bare := f.Named(), &Folder{Columns: f.Columns, Shape: f.Shape, source: f.source}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.files == nil {
		l.files = map[[2]string]listedFile{}
	}
	if now.Sub(l.pruned) > time.Minute {
		maps.DeleteFunc(l.files, func(_ [2]string, p listedFile) bool { return now.After(p.expires) })
		l.pruned = now
	}
	for name, part := range named {
		l.files[[2]string{path, name}] = listedFile{bare, part, now.Add(term)}
	}
}

// FindListed returns a part and what counts it, or nil.
func (t *Table) FindListed(path, name string) (*Folder, *view.ServedFile) {
	t.listed.mutex.Lock()
	defer t.listed.mutex.Unlock()
	found := t.listed.files[[2]string{path, name}]
	return found.folder, found.file
}
