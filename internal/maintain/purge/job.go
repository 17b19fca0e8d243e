package purge

import (
	"bytes"
	"context"
	"errors"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// job searches the members of a family that have the same columns. It reads an object that they share only once.
type job struct {
	*family
	first *member
	// spanning has the members' columns as the predicate names them, and a null column for each name that only relatives have.
	// projection shows any file of the members' history in those columns.
	spanning        meta.Definition
	projection      *view.Projection
	key, precombine []int
	shadowed        []schema.Field // the columns that spanning lacks, since other columns have their names

	files    []manifest.File // each shows all the rows that its object holds
	keys     digestSet       // of the rows to purge
	recoders map[*job]func(key []byte) []byte
}

// assignJobs gives each member a job, and each job its files and runs.
func (f *family) assignJobs() (err error) {
	type showing struct {
		job         *job
		object      string
		conversions int
	}
	seen, runs := map[showing]bool{}, map[string]*sharedRun{}
	f.absent = f.allNames()
	for _, m := range f.members {
		if m.job, err = f.jobFor(m); err != nil {
			return err
		}
		for _, file := range m.files {
			if as := (showing{m.job, file.Object, m.job.projection.Conversions(&file)}); !seen[as] {
				seen[as], m.job.files = true, append(m.job.files, f.withDeleted(file))
			}
		}
		for _, run := range m.runs {
			if runs[run.Object] == nil {
				runs[run.Object] = &sharedRun{IndexRun: run.IndexRun, recodings: map[*job][]keyed.Recoding{}}
				runs[run.Object].Cloned = false // so that a rewrite leaves the tombstones' versions as they are stored
				f.runs = append(f.runs, runs[run.Object])
			}
			runs[run.Object].addHolder(m, run)
		}
	}
	return nil
}

func (f *family) jobFor(m *member) (_ *job, err error) {
	own, shadowed := m.searched()
	d := m.spanning
	d = meta.Definition{Key: d.Key, Precombine: d.Precombine, Partitioning: d.Partitioning, Conversions: d.Conversions}
	d.Schema.Fields = withAbsent(own, f.absent, roles(d))
	for _, j := range f.jobs {
		if reflect.DeepEqual(j.spanning, d) && reflect.DeepEqual(j.shadowed, shadowed) {
			return j, nil
		}
	}
	j := &job{family: f, first: m, spanning: d, shadowed: shadowed, key: d.ColumnsOf(d.Key), precombine: d.ColumnsOf(d.Precombine)}
	j.recoders, f.jobs = map[*job]func([]byte) []byte{}, append(f.jobs, j)
	j.projection, err = f.txn.Projection(d)
	return j, err
}

// addKey adds a key to those of all jobs, each in its own types.
func (j *job) addKey(key []byte) {
	for _, other := range j.jobs {
		if recoded := j.keyFor(other, key); recoded != nil {
			other.keys.add(recoded)
		}
	}
}

// keyFor returns a key in another job's types, until the next call. It is nil if those cannot hold it exactly: "007" is not 7.
func (j *job) keyFor(other *job, key []byte) []byte {
	if other == j {
		return key
	} else if j.recoders[other] == nil {
		j.recoders[other] = j.recoderTo(other)
	}
	return j.recoders[other](key)
}

func (j *job) recoderTo(other *job) func(key []byte) []byte {
	var forth, back keyed.Retyping
	for i, column := range j.key {
		ours, theirs := j.spanning.Schema.Fields[column], other.spanning.Schema.Fields[other.key[i]]
		forth.Key, back.Key = append(forth.Key, keyed.Retyped{Field: theirs, Was: ours.Type}), append(back.Key, keyed.Retyped{Field: ours, Was: theirs.Type})
	}
	recode, undo := forth.Recoding().Key, back.Recoding().Key
	return func(key []byte) []byte {
		recoded, err := recode(key)
		if err != nil {
			return nil
		}
		if again, err := undo(recoded); err == nil && !bytes.Equal(again, key) {
			return nil
		}
		return recoded
	}
}

func isValueError(err error) bool { return errors.As(err, new(*view.ValueError)) }

// readAll calls read until all the files have been read, some perhaps twice. first is the index of the relation's first
// file. If a file's values fail the conversions since it was written, it is read without them, as a restore may have undone
// them.
func readAll(projection *view.Projection, files []manifest.File, first int, read func(rows view.Relation, first int) error) error {
	err := read(projection.RelationOfFiles(files), first)
	switch half := len(files) / 2; {
	case !isValueError(err):
		return err
	case half == 0:
		return read(projection.RelationOfFiles([]manifest.File{unconverted(files[0])}), first)
	default:
		if err := readAll(projection, files[:half], first, read); err != nil {
			return err
		}
		return readAll(projection, files[half:], first+half, read)
	}
}

// unconverted returns a file that no conversion applies to.
func unconverted(f manifest.File) manifest.File {
	f.Revised = manifest.Forever
	return f
}

// selectRows visits the rows that the predicate selects.
func (j *job) selectRows(ctx context.Context, rows view.Relation, visit func(view.RowID)) error {
	return j.where.Select(ctx, rows, false, func(ids []view.RowID) error {
		for _, id := range ids {
			visit(id)
		}
		return nil
	})
}

// selectIn visits the rows of some files that the predicate selects, at least once.
func (j *job) selectIn(ctx context.Context, projection *view.Projection, files []manifest.File, visit func(view.RowID)) error {
	return readAll(projection, files, 0, func(rows view.Relation, first int) error {
		return j.selectRows(ctx, rows, func(id view.RowID) { visit(id + view.NewRowID(first, 0)) })
	})
}

// eachKey visits the key of each row at some positions, by file, at least once. If only is nil, it visits all rows.
func (j *job) eachKey(ctx context.Context, files []manifest.File, only map[int]*roaring.Bitmap, visit func(key []byte, id view.RowID)) error {
	return readAll(j.projection, files, 0, func(rows view.Relation, first int) error {
		scan := rows.NewScan(ctx, j.key)
		if only != nil {
			positions := map[int]*roaring.Bitmap{}
			for i := range rows.Files {
				positions[i] = only[first+i]
			}
			scan.Only(positions)
		}
		return keyed.EachKey(scan, j.key, nil, func(id view.RowID, key, _ []byte) error {
			visit(key, id+view.NewRowID(first, 0))
			return nil
		})
	})
}
