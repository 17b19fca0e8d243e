package export

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
)

// The name of an in-progress file ends in .parquet and is not hidden, so that whoever reads its folder fails on it.
var inProgressName = base.LazyRegexp(`^INCOMPLETE-EXPORT-[A-Z2-7]{26}\.parquet$`)

// IsInProgress reports whether a name is that of an in-progress file.
func IsInProgress(name string) bool { return inProgressName().MatchString(name) }

// NewInProgressName returns an unused name for an in-progress file.
func NewInProgressName() string { return fmt.Sprintf("INCOMPLETE-EXPORT-%.26s.parquet", rand.Text()) }

// InProgress is the content of the file that stands in a folder while the folder's export is incomplete.
type InProgress struct {
	Notice string   `json:"notice"`
	Writer *process `json:"writer,omitempty"` // set on backends that have no locks
	Files  []string `json:"files"`            // all that the export may have added
}

func (p InProgress) Write(w io.Writer) error {
	p.Notice = "This folder is an export that is running or was killed, and lacks rows. Run the export again."
	return json.NewEncoder(w).Encode(p)
}

// ParseInProgress reads an in-progress file. A truncated file lists no files, since its export has not added any yet.
func ParseInProgress(text []byte) (p InProgress) {
	_ = json.Unmarshal(text, &p)
	return p
}

// OccupiedError is the name of an entry that is in the way in the destination folder.
type OccupiedError string

// Error returns a message that is meant to follow the folder's name.
func (e OccupiedError) Error() string {
	if IsInProgress(string(e)) {
		return fmt.Sprintf("holds %q, of another export that may still be running; wait for that, or if it was killed, empty the folder", string(e))
	}
	return fmt.Sprintf("holds %q, and export overwrites nothing; empty it, or choose another name", string(e))
}

// Leftovers sorts a folder's names into the data files and the in-progress files of killed exports. Any other name is
// an OccupiedError. readAbandoned reads an in-progress file, and returns false if its export may still be running.
func Leftovers(names []string, readAbandoned func(name string) (InProgress, bool, error)) (files, inProgress []string, _ error) {
	isListed := map[string]bool{}
	for _, name := range names {
		if !IsInProgress(name) {
			files = append(files, name)
			continue
		}
		killed, isAbandoned, err := readAbandoned(name)
		if err != nil || !isAbandoned {
			return nil, nil, cmp.Or(err, error(OccupiedError(name)))
		}
		inProgress = append(inProgress, name)
		for _, file := range killed.Files {
			isListed[file] = true
		}
	}
	for _, name := range files {
		if !isListed[name] {
			return nil, nil, OccupiedError(name)
		}
	}
	return files, inProgress, nil
}

// process identifies the process that runs an export.
type process struct {
	Machine string `json:"machine"` // a digest of the boot and the pid namespace, within which ID is valid
	ID      int    `json:"id"`
}

// thisProcess returns nil without /proc.
func thisProcess() *process {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || err != nil {
		return nil
	}
	return &process{fmt.Sprintf("%x", xxh3.HashString(string(boot)+namespace)), os.Getpid()}
}

// hasEnded reports whether the process is known to have ended, which only its own machine can tell.
func (p *process) hasEnded() bool {
	here := thisProcess()
	return p != nil && here != nil && p.Machine == here.Machine && p.ID > 0 && errors.Is(unix.Kill(p.ID, 0), unix.ESRCH)
}
