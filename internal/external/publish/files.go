package publish

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/parquetio"
)

// fileName matches the name of a data file: the id of its content, and then a random suffix.
var fileName = base.LazyRegexp(`^part-([0-9a-f]{32})-[0-9a-z]{26}\.parquet$`)

// contentID returns the id in a data file's name, or "" if no export wrote the file.
func contentID(name string) string {
	if match := fileName().FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// copyAll writes the data files for the commit of a version.
func (d *destination) copyAll(ctx context.Context, t *table, files []*dataFile, version int64) ([]*delta.Add, error) {
	const mostAtOnce = 4 // each holds a row group
	if len(files) == 0 {
		return nil, nil
	}
	names := make([]string, len(files))
	for i, data := range files {
		_, folder := t.place(data)
		names[i] = fmt.Sprintf("%spart-%s-%.26s.parquet", folder, data.id, strings.ToLower(rand.Text()))
	}
	if err := d.writePendingList(ctx, pendingList{version, names}); err != nil {
		return nil, err
	}
	added, advance := make([]*delta.Add, len(files)), base.CountProgress(d.progress, int64(len(files)))
	ahead := storage.NewPrefetcher(ctx, t.source, len(files), func(i int) []storage.Want { return view.AllColumns.Served(files[i].ServedFile) })
	defer ahead.Close()
	return added, base.Parallel(ctx, len(files), min(runtime.GOMAXPROCS(0), mostAtOnce), func(ctx context.Context, i int) (err error) {
		ahead.Reach(i)
		added[i], err = d.copy(ctx, t, files[i], names[i])
		advance(1)
		return err
	})
}

func (d *destination) copy(ctx context.Context, t *table, data *dataFile, name string) (*delta.Add, error) {
	values, _ := t.place(data)
	fill := func(w io.Writer) error {
		if t.plan == nil {
			return data.Copy(ctx, w)
		}
		scratchDir, err := d.folder.Store().ScratchDir()
		if err != nil {
			return err
		}
		return t.convert(ctx, w, data, scratchDir)
	}
	add := &delta.Add{Path: strings.ReplaceAll(name, "%", "%25"), PartitionValues: values} // nothing else in it needs escaping
	return add, d.batch.Add(ctx, export.NewFile{Name: name, Fill: fill, Check: func(written *os.File) error {
		file, info, err := openParquet(written)
		if err == nil {
			err = t.checkPartition(file, data)
		}
		if err == nil {
			add.Size, add.ModificationTime = info.Size(), info.ModTime().UnixMilli()
			add.Stats, err = t.statsOf(file)
		}
		return err
	}})
}

func openParquet(f *os.File) (*parquetio.File, os.FileInfo, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, nil, err
	}
	file, _, err := parquetio.OpenExternal(f, info.Size())
	return file, info, err
}

// convert rewrites a served file in Delta's types. It starts from the file as the mount serves it, so it need not know how that is made.
func (t *table) convert(ctx context.Context, w io.Writer, data *dataFile, scratchDir string) error {
	scratch, err := os.OpenFile(localfs.TemporaryPath(scratchDir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := errors.Join(os.Remove(scratch.Name()), data.Copy(ctx, scratch)); err != nil {
		return err
	}
	shown, _, err := openParquet(scratch)
	if err != nil {
		return err
	}
	const columnsAtOnce = 32 // a wide row group need not fit in memory
	buffered := bufio.NewWriterSize(w, 64<<10)
	file, recipes := parquetio.NewWriter(buffered), make([]parquetio.ChunkSpec, len(t.plan))
	for leaf := range t.plan {
		recipes[leaf] = view.ChunkSpecOf(&t.plan[leaf], &t.layout.Leaves[leaf])
	}
	for i := range shown.NumRowGroups() {
		group := shown.RowGroup(i)
		if group.Rows() == 0 {
			continue
		}
		err := file.WriteRowGroup(group.Rows(), nil)
		for columns := range slices.Chunk(t.layout.Columns, columnsAtOnce) {
			var chunks []*parquetio.Chunk
			if err == nil {
				chunks, err = group.Rewrite(recipes[columns[0].First:columns[len(columns)-1].End], nil)
			}
			if err == nil {
				err = errors.Join(file.WriteChunks(chunks), ctx.Err())
				parquetio.Recycle(chunks)
			}
		}
		if err != nil {
			return explain(err)
		}
	}
	if _, err := file.Close(t.schema); err != nil {
		return err
	}
	return buffered.Flush()
}

// explain rewords the error of a value that does not fit, as its row number means nothing to the user.
func explain(err error) error {
	misfit, isMisfit := errors.AsType[*convert.RowError](err)
	if !isMisfit {
		return err
	}
	return fmt.Errorf("column %q cannot be held in a Delta table: %schange the value, or make the column a string with alter --type",
		misfit.Column, strings.TrimSuffix(misfit.Err.Error(), scalar.ValueErrorAdvice))
}

// checkPartition checks that every row has the file's partition values, since readers show the log's values in place of the file's own.
func (t *table) checkPartition(file *parquetio.File, data *dataFile) (err error) {
	for i, column := range t.partitionBy {
		wanted := data.partition[i]
		for group := 0; group < file.NumRowGroups() && err == nil; group++ {
			err = file.RowGroup(group).Pages(t.layout.Columns[column].First, func(page *batch.Column) error {
				agrees := wanted == nil && page.Values() == 0 || wanted != nil && page.Values() == len(page.Def)
				for v := 0; v < page.Values() && agrees; v++ {
					agrees = bytes.Equal(page.Value(v), wanted)
				}
				if !agrees {
					return fmt.Errorf("column %q of %s has a value that is not its partition's; run check on the lake", t.partitionNames[i], data.Name())
				}
				return nil
			})
		}
	}
	return err
}
