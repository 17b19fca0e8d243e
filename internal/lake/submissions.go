package lake

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// note is what a purge needs of a claim's.
type note struct {
	TableID string `json:"table_id"`
	Origin  []byte `json:"origin"`
}

// ReadNote returns the zero value for one that cannot be read.
func ReadNote(lake *os.Root, claim string) (n note) {
	text, _ := lake.ReadFile(path.Join(claim, claimNote))
	_ = json.Unmarshal(text, &n)
	return n
}

// HasInputs reports whether a table's folder has a file, or one of its claims has an input that may go back there.
// The arguments are as in Inputs.
func HasInputs(lake, folder, claims string) (found bool, err error) {
	err = filepath.WalkDir(filepath.Join(lake, folder), func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && entry.Type().IsRegular(); found {
			return fs.SkipAll
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if found || err != nil {
		return found, err
	}
	root, err := os.OpenRoot(lake)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	all, err := fs.ReadDir(root.FS(), claims)
	for _, claim := range all {
		n := ReadNote(root, path.Join(claims, claim.Name()))
		found = found || n.TableID == path.Base(folder) && len(n.Origin) > 0
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return found, err
}

// These are as docs/format.md specifies the inputs from the mount.
const (
	RejectedFolder = "rejected"
	ReasonSuffix   = ".error"
	OptionsName    = "_commit.json"
	claimNote      = "note"
	ClaimInput     = "input"
	Unfinished     = fs.ModeSticky
)
