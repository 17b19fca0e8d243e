package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/read/view"
)

// hintFile says which metadata file is the current one, by its number or by its name. Most tables of a catalog have none.
const hintFile = MetadataDir + "/version-hint.text"

// choice is the metadata file that a table is read from.
type choice struct {
	*metadataFile
	doubt string // why the file may not be the table's last commit, or ""

	// These are states from before the file was read. While they hold, so does the choice.
	stamps map[string]tablefolder.Stamp
	seen   *tablefolder.Listing // of MetadataDir, unless the user chose the file
	// isInterim means that a newer file is being written. The folder will not change when that is finished.
	isInterim bool
}

// holds reports whether a choice is sure to come out the same again.
func (r *reader) holds(ctx context.Context, c *choice) (bool, error) {
	if c.isInterim {
		return false, nil
	}
	for name, before := range c.stamps {
		if now, err := r.folder.Stamp(ctx, name); tablefolder.IsMissing(err) {
			return false, nil
		} else if err != nil || !before.Holds(now) {
			return false, err
		}
	}
	if c.seen == nil {
		return true, nil
	}
	seen, err := c.seen.Renew(ctx, tablefolder.Ends{})
	return seen == c.seen, err
}

// choose reads the file that the user chose, or else the table's current metadata file as far as its folder tells.
func (r *reader) choose(ctx context.Context) (c *choice, err error) {
	c = &choice{stamps: map[string]tablefolder.Stamp{}}
	if r.MetadataFile != "" {
		if c.stamps[r.MetadataFile], err = r.folder.Stamp(ctx, r.MetadataFile); err == nil {
			c.metadataFile, err = r.readMetadata(ctx, r.MetadataFile)
		}
		return c, err
	}
	if c.seen, err = r.folder.Watch(ctx, MetadataDir); err != nil {
		return nil, err
	}
	names, err := c.seen.Names(ctx)
	if err != nil {
		return nil, err
	}
	var hint string
	if slices.Contains(names, path.Base(hintFile)) {
		if hint, err = r.readHint(ctx, c); err != nil {
			return nil, err
		}
	}
	files := numberedFiles(names)
	if number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSuffix(hint, metadataSuffix), "v"), 10, 64); err == nil {
		files = r.reachedFrom(number, files, c)
	} else if hint != "" {
		return c, r.readNamed(ctx, hint, files, c)
	}
	return c, r.readHighest(ctx, files, c)
}

// readHint returns the hint's text without any folder. It is empty while a writer replaces the file.
func (r *reader) readHint(ctx context.Context, c *choice) (hint string, err error) {
	const mostBytes = 4 << 10
	if !r.folder.IsRemote() { // a local folder's state does not show that a file was overwritten
		c.stamps[hintFile], err = r.folder.Stamp(ctx, hintFile)
	}
	var text []byte
	if err == nil {
		text, err = r.folder.Read(ctx, hintFile, mostBytes)
	}
	if tablefolder.IsMissing(err) {
		return "", nil
	}
	_, hint = path.Split(strings.TrimSpace(string(text)))
	return hint, err
}

// reachedFrom leaves out the files such as v9.metadata.json that do not follow the hint's number without a gap. Such a file is itself the
// commit and the hint may lag, so Iceberg's readers count up from it too.
func (r *reader) reachedFrom(hint uint64, files []numberedFile, c *choice) []numberedFile {
	next := hint
	for _, f := range slices.Backward(files) {
		if f.ordinal == (ordinal{number: next}) {
			next++
		}
	}
	return slices.DeleteFunc(files, func(f numberedFile) bool {
		isBeyond := next > hint && !f.byCatalog && f.number > next
		if isBeyond && c.doubt == "" {
			c.doubt = r.passedOver(f)
		}
		return isBeyond
	})
}

// readNamed reads the file that the hint names. Here the hint stands in for a catalog, so a later file has not been committed.
func (r *reader) readNamed(ctx context.Context, hint string, files []numberedFile, c *choice) (err error) {
	if !IsMetadataFile(hint) {
		hint += metadataSuffix
	}
	if c.metadataFile, err = r.readMetadata(ctx, path.Join(MetadataDir, hint)); tablefolder.IsMissing(err) {
		return fmt.Errorf("%s names %.200q, which is missing; correct it, or give the path of the table's metadata file", r.folder.Path(hintFile), hint)
	} else if err != nil {
		return err
	}
	var named numberedFile
	if i := slices.IndexFunc(files, func(f numberedFile) bool { return f.name == c.name }); i >= 0 {
		named = files[i]
	}
	if i := slices.IndexFunc(files, func(f numberedFile) bool { return f.byCatalog }); i >= 0 && files[i].number > named.number {
		c.doubt = r.passedOver(files[i])
	}
	return nil
}

func (r *reader) passedOver(f numberedFile) string {
	return fmt.Sprintf("%s is not read, as %s does not lead to it; correct that file if it is out of date", r.folder.Path(f.name), path.Base(hintFile))
}

// readHighest reads the newest of some files that is whole. A writer with a catalog makes its file under the final name, and commits only
// once the file is whole.
func (r *reader) readHighest(ctx context.Context, files []numberedFile, c *choice) error {
	if len(files) == 0 {
		return fmt.Errorf("%s is not an Iceberg table, as it has no file such as %s/v1.metadata.json or %[2]s/00000-ID.metadata.json; "+
			"give the path of the table's metadata file, or load plain files with create", r.folder, MetadataDir)
	}
	err := r.readNewest(ctx, files, c)
	if fault, is := errors.AsType[*view.ExternalFileError](err); is && len(files) > 1 && r.mayBeUnfinished(ctx, fault) {
		c.isInterim = true
		err = r.readNewest(ctx, slices.DeleteFunc(files, func(f numberedFile) bool { return r.folder.Path(f.name) == fault.Path }), c)
	}
	return err
}

// mayBeUnfinished reports whether a metadata file that cannot be read is still being written, or has been deleted by a writer that lost.
func (r *reader) mayBeUnfinished(ctx context.Context, fault *view.ExternalFileError) bool {
	const longestWrite = 10 * time.Second
	if strings.HasPrefix(path.Base(fault.Path), "v") || errors.Is(fault.Cause, fs.ErrPermission) {
		return false
	}
	info, err := r.folder.Stat(ctx, fault.Path)
	isRead := r.last != nil && r.folder.Path(r.last.name) == fault.Path
	return tablefolder.IsMissing(err) || err == nil && !isRead && time.Since(time.Unix(0, info.Modified)).Abs() < longestWrite
}

// numberedFile is a metadata file whose name says which commit of the table wrote it.
type numberedFile struct {
	name string
	ordinal
}

type ordinal struct {
	number uint64
	// byCatalog is set for 00012-ID.metadata.json, which counts once a catalog points to it. v12.metadata.json is itself the commit.
	byCatalog bool
}

var numberedName = base.LazyRegexp(`^(?:v(\d{1,19})|(\d{1,19})-[^.]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$`)

// numberedFiles returns the metadata files among the names in MetadataDir, the highest number first.
func numberedFiles(names []string) (files []numberedFile) {
	for _, name := range names {
		// A Hadoop catalog writes UUID.metadata.json, and commits by renaming it. One UUID in 43 starts with a number.
		if stem, _, _ := strings.Cut(name, "."); !IsMetadataFile(name) || uuid.Validate(stem) == nil {
			continue
		} else if parts := numberedName().FindStringSubmatch(name); parts != nil {
			number, _ := strconv.ParseUint(parts[1]+parts[2], 10, 64) // some writers take the time in nanoseconds
			files = append(files, numberedFile{path.Join(MetadataDir, name), ordinal{number, parts[2] != ""}})
		}
	}
	slices.SortFunc(files, func(a, b numberedFile) int {
		return cmp.Or(cmp.Compare(b.number, a.number), strings.Compare(a.name, b.name))
	})
	return files
}

// head is what tells whether a metadata file is the newest of its folder.
type head struct {
	tableUUID string
	updatedMS int64
}

func (head) Bytes() int { return 256 }

// suspects returns the files that may show that the highest number is not the one newest commit. Numbers start again when a table is registered
// in a catalog, or is dropped and created in the same folder, and a commit that lost to another may leave its file. So a file is suspect if
// it ends a run of numbers, or shares its number. Of many, only the highest and the lowest are worth reading.
func suspects(files []numberedFile) []numberedFile {
	const mostAtEachEnd = 4
	counts := map[ordinal]int{}
	for _, f := range files {
		counts[f.ordinal]++
	}
	found := slices.DeleteFunc(slices.Clone(files), func(f numberedFile) bool {
		return counts[f.ordinal] == 1 && counts[ordinal{f.number + 1, f.byCatalog}] > 0
	})
	var kept []numberedFile
	for i, f := range found {
		if i < mostAtEachEnd || i >= len(found)-mostAtEachEnd || isHighest(files, f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// isHighest reports whether no file with the same kind of name has a higher number.
func isHighest(files []numberedFile, f numberedFile) bool {
	return files[slices.IndexFunc(files, func(other numberedFile) bool { return other.byCatalog == f.byCatalog })].number == f.number
}

// readNewest reads the newest of some files, unless that is ambiguous.
func (r *reader) readNewest(ctx context.Context, files []numberedFile, c *choice) (err error) {
	var newest numberedFile
	var best head
	var read *metadataFile
	for _, f := range suspects(files) {
		found, isKnown := r.heads.Find(0, f.name)
		if !isKnown || !f.byCatalog { // a name with no ID may be used again
			m, err := r.readMetadata(ctx, f.name)
			if !isHighest(files, f) && errors.As(err, new(*view.ExternalFileError)) { // a writer that died has left it
				continue
			} else if err != nil {
				return err
			}
			read, found = cmp.Or(read, m), head{m.TableUUID, m.LastUpdatedMS}
			r.heads.Put(0, f.name, found)
		}
		if found.tableUUID != best.tableUUID && found.tableUUID != "" && best.tableUUID != "" {
			return r.ambiguous("belong to different tables", newest, f)
		} else if isHighest(files, f) && (newest.name == "" || found.updatedMS > best.updatedMS) {
			newest, best = f, found
		}
	}
	if i := slices.IndexFunc(files, func(f numberedFile) bool { return f.ordinal == newest.ordinal && f != newest }); i >= 0 {
		return r.ambiguous("are rival commits", newest, files[i])
	}
	if newest.byCatalog {
		c.doubt = fmt.Sprintf("%s is read as the table's newest metadata file; only its catalog knows whether it was committed, "+
			"so attach or import the file that the catalog names if a write may have failed", r.folder.Path(newest.name))
	}
	if c.metadataFile = read; read == nil || read.name != newest.name {
		c.metadataFile, err = r.readMetadata(ctx, newest.name)
	}
	return err
}

func (r *reader) ambiguous(how string, a, b numberedFile) error {
	return fmt.Errorf("%s has no single newest metadata file, as %s and %s %s; give the path of the file that the table's catalog names",
		r.folder, a.name, b.name, how)
}
