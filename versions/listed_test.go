package versions

import (
	"errors"
	"io/fs"
	"path"
	"sync"
	"testing"
	"time"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/write/writetest"
)

// Another machine's vacuum deletes objects before it waits for the listings of this one to expire.
func TestAListedFileThatIsVacuumedDuringItsStatIsGoneAndNotDamaged(t *testing.T) {
	t.Parallel()
	ctx, options := t.Context(), InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)}
	writer, reader := joinLake(t, options), joinLake(t, options)
	table := newTable(t, writer, "id int")
	must(table.Append(ctx, jsonInputs(`{"id":1}`), WriteOptions{}))
	must(writetest.Alteration("add v int").Run(ctx, table.engine(), WriteOptions{}.engine())) // so that the size needs the footer
	must(table.Overwrite(ctx, jsonInputs(`{"id":2,"v":2}`), OverwriteOptions{}))
	endListings(writer)

	var vacuum sync.WaitGroup
	defer vacuum.Wait()
	writetest.Watch(reader.engine().Lake, func(object string) {
		if path.Ext(object) != ".parquet" {
			return
		}
		vacuum.Go(func() { must(writer.Vacuum(ctx, atOnce())) })
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if _, err := storage.SizeOf(cache.Bypass(ctx), writer.engine().Store, object); err != nil {
				return
			}
		}
		t.Errorf("vacuum has kept %s", object)
	})
	name := must(fs.Glob(reader.FS(ctx), "t/v2/*"))[0]
	if _, err := fs.Stat(reader.FS(ctx), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file gives %v", err)
	}
}
