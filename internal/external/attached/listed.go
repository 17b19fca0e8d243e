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
	parts  map[[2]string]listedPart // by folder and name
	pruned time.Time
}

type listedPart struct {
	folder  *Folder // has no parts
	part    *view.Part
	expires time.Time
}

// Remember makes Recall find the parts of a folder, which is at some path, for a term.
func (t *Table) Remember(path string, f *Folder, term time.Duration) {
	l, now := &t.listed, time.Now()
	named, bare := f.Named(), &Folder{Columns: f.Columns, Shape: f.Shape, source: f.source}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.parts == nil {
		l.parts = map[[2]string]listedPart{}
	}
	if now.Sub(l.pruned) > time.Minute {
		maps.DeleteFunc(l.parts, func(_ [2]string, p listedPart) bool { return now.After(p.expires) })
		l.pruned = now
	}
	for name, part := range named {
		l.parts[[2]string{path, name}] = listedPart{bare, part, now.Add(term)}
	}
}

// Recall returns a part and what counts it, or nil.
func (t *Table) Recall(path, name string) (*Folder, *view.Part) {
	t.listed.mutex.Lock()
	defer t.listed.mutex.Unlock()
	found := t.listed.parts[[2]string{path, name}]
	return found.folder, found.part
}
