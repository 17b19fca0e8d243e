package inbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"lakefs-mount/fusefs/internal/caller"
)

// Entry describes a file or a folder.
type Entry struct {
	Name     string
	IsDir    bool
	Size     int64
	Modified time.Time
}

func entryOf(info fs.FileInfo) Entry {
	return Entry{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), Modified: info.ModTime()}
}

// Describe is Stat for an open file. A file that has been closed meanwhile is reported as empty.
func Describe(file *os.File) Entry {
	info, err := file.Stat()
	if err != nil {
		return Entry{Modified: time.Now()}
	}
	return entryOf(info)
}

// Stat describes what is at a place.
func (b *Inbox) Stat(who caller.Caller, place Place) (Entry, error) {
	if len(place.name()) > maxNameBytes {
		return Entry{}, syscall.ENAMETOOLONG
	}
	switch place.zone() {
	case invalidZone:
		return Entry{}, syscall.ENOENT
	case commitZone:
		entry, _, err := b.names.stat(place, who)
		return entry, err
	}
	info, err := b.disk.Lstat(place.location())
	switch {
	case err == nil && (info.IsDir() || info.Mode().IsRegular()):
		return entryOf(info), nil
	case place.zone() == fixedZone: // the folder is created on disk with its first entry
		return Entry{Name: place.name(), IsDir: true, Modified: b.opened}, nil
	case err == nil:
		return Entry{}, syscall.ENOENT
	}
	return Entry{}, err
}

// List returns the entries of a folder, with only Name and IsDir set.
func (b *Inbox) List(place Place) (entries []Entry, err error) {
	if place.Path == "." {
		for _, name := range folders {
			entries = append(entries, Entry{Name: name, IsDir: true})
		}
		return entries, nil
	}
	stored, err := b.disk.list(place.location())
	for _, e := range stored {
		if !b.Place(place.Table, path.Join(place.Path, e.Name())).Commits() && (e.IsDir() || e.Type().IsRegular()) {
			entries = append(entries, Entry{Name: e.Name(), IsDir: e.IsDir()})
		}
	}
	return entries, err
}

// Read opens a staged or rejected file.
func (b *Inbox) Read(place Place) (*os.File, error) {
	return b.disk.openFile(place.location(), os.O_RDONLY)
}

// prepare refuses a place where nothing new may be put, and otherwise creates the folder on disk that the place needs.
func (b *Inbox) prepare(place Place) error {
	switch place.zone() {
	case invalidZone, fixedZone:
		return b.forbid(place, "write/ holds only its six folders; use one of append, upsert, delete, overwrite and staging")
	case rejectedZone:
		return b.forbid(place, "rejected/ takes no changes; move the file to staging/ to mend it, or remove it")
	case stagingZone:
		return b.disk.ensureFolder(Place{Table: place.Table, Path: place.folder()}.location())
	}
	return nil
}

// MakeFolder makes a folder in staging/.
func (b *Inbox) MakeFolder(place Place) error {
	parent := path.Dir(place.Path)
	if parent == place.folder() && parent != stagingFolder && parent != rejectedFolder && place.name() != rsyncFolder {
		if parent == overwriteFolder {
			return b.refuseOverwrite(place, errWrittenInPlace)
		}
		return b.forbid(place, "each file here is a commit of its own; fill the folder in staging/, then move it here")
	}
	if err := b.prepare(place); err != nil {
		return err
	}
	return b.disk.makeFolder(place.location())
}

// Remove removes a file or an empty folder. Removing a file that is still being written cancels its commit.
func (b *Inbox) Remove(who caller.Caller, place Place) error {
	switch place.zone() {
	case invalidZone, fixedZone:
		return b.forbid(place, "the folders of write/ cannot be removed")
	case commitZone:
		for _, u := range b.names.unlink(place, who) {
			u.abort(errors.New("it was removed before it was closed"))
		}
		return nil
	}
	defer b.noteInputs(place.Table.ID())
	b.mutex.Lock()
	defer b.mutex.Unlock()
	err := b.disk.Remove(place.location())
	if err == nil {
		b.moveUploads(place, Place{Table: place.Table, Path: removed})
	}
	return err
}

// SetTime sets the time of the last change, which lets rsync resume in staging/.
func (b *Inbox) SetTime(place Place, modified time.Time) error {
	if zone := place.zone(); zone != stagingZone && zone != rejectedZone {
		return nil
	}
	return b.disk.Chtimes(place.location(), time.Time{}, modified)
}

// Truncate sets the size of a file that the caller need not have open.
func (b *Inbox) Truncate(who caller.Caller, place Place, size int64) error {
	if place.Commits() {
		_, isOpen, err := b.names.stat(place, who)
		if isOpen {
			err = b.explain(ErrBusy, place, errors.New("it is being written, and only its writer's descriptor can change its size"))
		}
		return err
	}
	if err := b.prepare(place); err != nil {
		return err
	}
	file, err := b.disk.openFile(place.location(), os.O_WRONLY)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}

// SyncFolder makes the names in a folder durable.
func (b *Inbox) SyncFolder(place Place) error {
	if !b.disk.has(place.location()) {
		return nil
	}
	return b.disk.sync(place.location())
}

// Rename moves a file or a folder. A move to a name that commits returns the outcome of that commit.
func (b *Inbox) Rename(ctx context.Context, who caller.Caller, from, to Place) error {
	if from.Table.ID() != to.Table.ID() || from.zone() == rejectedZone {
		defer b.noteInputs(from.Table.ID())
		defer b.noteInputs(to.Table.ID())
	}
	switch source := from.zone(); {
	case source == invalidZone || source == fixedZone:
		return b.forbid(from, "the folders of write/ cannot be moved")
	case source == commitZone:
		return b.renamePrivateName(who, from, to)
	case to.Commits() && to.folder() == overwriteFolder && mayBeOneOfSeveral(who, from, to):
		return b.refuseOverwrite(to, errOneOfSeveral)
	case to.Commits():
		return b.submit(ctx, who, from, to)
	}
	if err := b.prepare(to); err != nil {
		return err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// rename(2) replaces an empty folder, but Root.Rename never does.
	if info, err := b.disk.Lstat(to.location()); err == nil && info.IsDir() {
		if err := b.disk.Remove(to.location()); err != nil {
			return err
		}
	}
	if err := b.disk.Rename(from.location(), to.location()); err != nil {
		return err
	}
	b.moveUploads(to, Place{Table: to.Table, Path: removed})
	b.moveUploads(from, to)
	b.dropReason(from)
	return nil
}
