package attached

import (
	"maps"
	"sync"
	"time"

	"lakefs-mount/internal/read/view"
)

// listed remembers the files that were listed in folders such as latest/, so that they can be opened after later commits. A served file's
// name alone does not lead to the source's file, so only the process that listed a name can open it then.
type listed struct {
	mutex  sync.Mutex
	files  map[[2]string]listedFile // by folder and name
	pruned time.Time
}

type listedFile struct {
	folder  *Folder // the folder without its files
	file    *view.ServedFile
	expires time.Time
}

// KeepListed lets FindListed find the files of the folder at a path, for a term.
func (t *Table) KeepListed(path string, f *Folder, term time.Duration) {
	l, now := &t.listed, time.Now()
	named, bare := f.Named(), &Folder{Columns: f.Columns, Projection: f.Projection, source: f.source}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.files == nil {
		l.files = map[[2]string]listedFile{}
	}
	if now.Sub(l.pruned) > time.Minute {
		maps.DeleteFunc(l.files, func(_ [2]string, p listedFile) bool { return now.After(p.expires) })
		l.pruned = now
	}
	for name, file := range named {
		l.files[[2]string{path, name}] = listedFile{bare, file, now.Add(term)}
	}
}

// FindListed returns a listed file and its folder, or nils.
func (t *Table) FindListed(path, name string) (*Folder, *view.ServedFile) {
	t.listed.mutex.Lock()
	defer t.listed.mutex.Unlock()
	found := t.listed.files[[2]string{path, name}]
	return found.folder, found.file
}
