package localfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func accessAt(t *testing.T, path string) Access {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return accessOf(info)
}

// newLake has no lake.json if the mode of that is 0.
func newLake(t *testing.T, folder, settings fs.FileMode) Lake {
	dir := t.TempDir()
	if path := filepath.Join(dir, SettingsName); settings != 0 {
		must(t, os.WriteFile(path, nil, PrivateFile))
		must(t, os.Chmod(path, settings))
	}
	must(t, os.Chmod(dir, folder))
	return Lake(dir)
}

func TestEntriesTakeAfterTheLakeUnderAnyUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for _, c := range []struct{ folder, settings, want fs.FileMode }{
		{0o755, 0, 0o755}, {0o711, 0, 0o711}, {0o755, 0o644, 0o755}, {0o700, 0o644, 0o700}, {0o755, 0o600, 0o700},
		{0o770, 0o660, 0o770}, {0o750, 0o666, 0o750}, {0o711, 0o644, 0o755}, {0o777 | fs.ModeSticky, 0o640, 0o750},
	} {
		for _, umask := range []int{0, 0o077} {
			syscall.Umask(umask)
			lake := newLake(t, c.folder, c.settings)
			dir := filepath.Join(string(lake), "_data", "table")
			must(t, lake.MakeFolder(dir))
			for name, create := range map[string]func(string, int) (*os.File, error){"data": lake.Create, "lock": lake.OpenOrCreate} {
				file, err := create(filepath.Join(dir, name), os.O_WRONLY)
				must(t, err)
				must(t, file.Close())
				if folder, file := accessAt(t, dir).mode, accessAt(t, file.Name()).mode; folder != c.want || file != c.want&^runBits {
					t.Errorf("%v with %v under umask %o gives %v and %v", c.folder, c.settings, umask, folder, file)
				}
			}
			if entries, _ := os.ReadDir(dir); len(entries) != 2 {
				t.Errorf("the folder has %v", entries)
			}
		}
	}
}

func TestAStickyFolderLeavesANewLakeToTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	lake := newLake(t, 0o777|fs.ModeSticky, 0)
	dir := filepath.Join(string(lake), "_data")
	if must(t, lake.MakeFolder(dir)); accessAt(t, dir).mode != 0o750 {
		t.Errorf("it has %v", accessAt(t, dir).mode)
	}
}

func TestRootGivesAwayOnlyWhatIsInTheLake(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	lake, elsewhere := newLake(t, 0o750, 0), t.TempDir()
	must(t, os.Chown(string(lake), 123, 456))
	must(t, os.Symlink(elsewhere, filepath.Join(string(lake), "link")))
	for name, uid := range map[string]int{"own/folder": 123, "link/folder": 0} {
		dir := filepath.Join(string(lake), name)
		if must(t, lake.MakeFolder(dir)); accessAt(t, dir).uid != uid || accessAt(t, dir).gid != 456 {
			t.Errorf("%s has %+v", name, accessAt(t, dir))
		}
		must(t, os.Mkdir(dir+"2", PrivateFolder))
		private, err := os.Open(dir + "2")
		must(t, err)
		if lake.giveToWriters(private); accessAt(t, private.Name()).uid != uid {
			t.Errorf("%s2 has %+v", name, accessAt(t, private.Name()))
		}
		must(t, private.Close())
	}
}

func TestForWriters(t *testing.T) {
	for mode, want := range map[fs.FileMode]fs.FileMode{0o755: 0o700, 0o775: 0o770, 0o777: 0o777} {
		if got := (Access{mode: mode}).ForWriters().mode; got != want {
			t.Errorf("%v gives %v", mode, got)
		}
	}
}
