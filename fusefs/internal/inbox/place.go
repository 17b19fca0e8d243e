package inbox

import (
	"os"
	"path"
	"slices"
	"strings"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

// Name is the name of the folder that takes a table's writes.
const Name = "write"

// The folders in write/. The first four are the operations.
const (
	appendFolder    = "append"
	upsertFolder    = "upsert"
	deleteFolder    = "delete"
	overwriteFolder = "overwrite"
	stagingFolder   = "staging"
	rejectedFolder  = lake.RejectedFolder
)

var folders = []string{appendFolder, deleteFolder, overwriteFolder, rejectedFolder, stagingFolder, upsertFolder}

// Place is a path in a table's write/ folder.
type Place struct {
	Table *versions.Table
	Path  string // clean, and "." for write/ itself

	isTemporary bool // mkstemp created the file, so its name does not commit
}

// Place returns the place at a path.
func (b *Inbox) Place(table *versions.Table, at string) Place {
	p := Place{Table: table, Path: at}
	p.isTemporary = p.mayBeTemporary() && b.disk.has(p.location())
	return p
}

// Created returns the place for a file that is being created with some flags. A file from mkstemp must not commit.
// Its name has no pattern, but unlike cp, mkstemp opens the file for reading too.
func (p Place) Created(flags int) Place {
	const mkstemp = os.O_RDWR | os.O_EXCL
	p.isTemporary = p.isTemporary || flags&mkstemp == mkstemp && p.mayBeTemporary()
	return p
}

func (p Place) mayBeTemporary() bool { return p.Commits() && !input.NamesFormat(p.name()) }

// Child returns the place of an entry in this folder.
func (p Place) Child(name string) Place { return Place{Table: p.Table, Path: path.Join(p.Path, name)} }

// TableFolder returns a path that leads to the table in a mount of any branch.
func (p Place) TableFolder() string {
	return path.Join(read.BranchesFolder, p.Table.Lake().BranchName(), p.Table.Name())
}

// String returns the place's path in a mount of main.
func (p Place) String() string {
	return path.Join(strings.TrimPrefix(p.TableFolder(), read.BranchesFolder+"/"+versions.MainBranch+"/"), Name, p.Path)
}

func (p Place) name() string { return path.Base(p.Path) }

// folder returns the first element of the path, such as "append".
func (p Place) folder() string {
	first, _, _ := strings.Cut(p.Path, "/")
	return first
}

// location is the place's path on disk, in the lake's folder.
func (p Place) location() string { return path.Join(lake.InboxFolder, p.Table.ID(), p.Path) }

func (p Place) is(other Place) bool { return p.location() == other.location() }

func (p Place) isWithin(other Place) bool {
	return strings.HasPrefix(p.location()+"/", other.location()+"/")
}

// zone is a group of places that follow the same rules.
type zone int

const (
	invalidZone  zone = iota // nothing can be there
	fixedZone                // write/ and its folders
	commitZone               // a final name in an operation's folder
	stagingZone              // in staging/, or under a name that is not final
	rejectedZone             // in rejected/
)

func (p Place) zone() zone {
	parts := strings.SplitN(p.Path, "/", 3)
	switch {
	case p.Path == ".":
		return fixedZone
	case !slices.Contains(folders, parts[0]):
		return invalidZone
	case len(parts) == 1:
		return fixedZone
	case parts[0] == rejectedFolder:
		return rejectedZone
	case parts[0] == stagingFolder || parts[1][0] == '.' || isPartial(parts[1]) || p.isTemporary:
		return stagingZone
	case len(parts) == 2:
		return commitZone
	}
	return invalidZone
}

// Commits reports whether a file that is written at the place becomes a commit. Each opening is then a new file.
func (p Place) Commits() bool { return p.zone() == commitZone }

// IsInput reports whether the place is inside one of the six folders, and so only for writers to see.
func (p Place) IsInput() bool { return strings.Contains(p.Path, "/") }

// namesText reports whether the extension is that of a format which, unlike Parquet, has no footer to show that the file is complete.
func (p Place) namesText() bool {
	format := input.FormatOf(p.name())
	return format != "" && format != input.Parquet
}

// isPartial reports whether a name is one that programs use until a file is whole.
func isPartial(name string) bool {
	return slices.Contains([]string{".tmp", ".part", ".crdownload", ".partial", ".filepart", "._copying_"}, strings.ToLower(path.Ext(name)))
}
