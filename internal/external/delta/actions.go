package delta

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
)

// Action is a line of a commit, or a row of a checkpoint. At most one member is set.
type Action struct {
	Add         *Add           `json:"add,omitzero"`
	Remove      *Remove        `json:"remove,omitzero"`
	Change      *Add           `json:"cdc,omitzero"`
	Metadata    *Metadata      `json:"metaData,omitzero"`
	Protocol    *Protocol      `json:"protocol,omitzero"`
	Sidecar     *Add           `json:"sidecar,omitzero"`
	CommitInfo  jsontext.Value `json:"commitInfo,omitzero"` // any JSON
	Transaction jsontext.Value `json:"txn,omitzero"`        // parsed only to write a checkpoint
}

// Add makes a file part of the table. Times are in milliseconds.
type Add struct {
	Path             string             `json:"path"` // a URI
	PartitionValues  map[string]*string `json:"partitionValues"`
	Size             int64              `json:"size"`
	ModificationTime int64              `json:"modificationTime"`
	DataChange       bool               `json:"dataChange"`
	Stats            Stats              `json:"stats,omitzero"`
	DeletionVector   *DeletionVector    `json:"deletionVector,omitzero"`
}

// Remove takes a file out of the table, if it has this deletion vector.
type Remove struct {
	Path              string          `json:"path"`
	DeletionTimestamp int64           `json:"deletionTimestamp,omitzero"`
	DataChange        bool            `json:"dataChange"`
	DeletionVector    *DeletionVector `json:"deletionVector,omitzero"`
}

// Metadata replaces the table's schema and properties.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitzero"`
	Description      string            `json:"description,omitzero"`
	Format           Format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitzero"`
}

// Format is the format of the data files.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Protocol is what readers and writers must support.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// errStopReading ends the reading of a log file early, without an error.
var errStopReading = errors.New("enough actions have been read")

// readActions visits the actions of a JSON file. A file that has lost whole lines at its end cannot be told from a shorter commit.
func readActions(r io.Reader, visit func(*Action) error) error {
	decoder := jsontext.NewDecoder(r, lenient)
	for number := 1; ; number++ {
		var action Action
		kind := decoder.PeekKind()
		err := json.UnmarshalDecode(decoder, &action)
		switch isEnd := err == io.EOF; { //nolint:errorlint // a wrapped io.EOF means that an action is cut short
		case isEnd && number > 1:
			return nil
		case isEnd:
			return corrupt("it is empty")
		case err != nil:
			return corrupt("action %d: %w", number, err)
		case kind != '{':
			return corrupt("action %d is not an object", number)
		}
		if err := visit(&action); err != nil {
			return err
		}
	}
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("it is corrupt (%w); restore it from a copy", fmt.Errorf(format, args...))
}

var scheme = base.LazyRegexp(`^([a-zA-Z][a-zA-Z0-9+.-]*):/`)

// nameOf returns the folder's name for the file at a URI from the log.
func nameOf(folder tablefolder.Folder, uri string) (string, error) {
	if strings.Contains(uri, ":/") && scheme().MatchString(uri) {
		if parsed, err := url.Parse(uri); err == nil {
			if name, isInReach := folder.PathOf(parsed); isInReach {
				return name, nil
			}
		}
		return "", fmt.Errorf("it refers to %.200q, but files are read only from this machine for a local table, only from S3 for one there, "+
			"and only from its own or a configured cluster for one on HDFS; copy them into the table", tablefolder.Redacted(uri))
	}
	name, err := url.PathUnescape(uri)
	if err != nil || name == "" {
		return "", corrupt("the path %.200q is not a URI", uri)
	}
	return name, nil
}

// lenient accepts broken text in hints, as writers cut long bounds and predicates short, at times inside a character. In a path, a
// partition value or a schema, broken text is still an error.
var lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalValidString)),
)

func unmarshalValidString(decoder *jsontext.Decoder, text *string) error {
	quoted, err := decoder.ReadValue()
	if *text = ""; err != nil || quoted.Kind() == 'n' {
		return err
	}
	var buffer [128]byte
	unquoted, err := jsontext.AppendUnquote(buffer[:0], quoted)
	*text = string(unquoted)
	return err
}

// Stats is the JSON text of a file's statistics. It may be broken or absent. Its bounds are parsed only when a filter asks for them.
type Stats string

// UnmarshalJSONFrom ignores a value that is not a string.
func (s *Stats) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*s = Stats(token.String())
	}
	return err
}

// jsonMembers yields the raw names and values of a JSON object, and validates nothing. It is for statistics, which are only hints, and for
// which a JSON parser would take a third of the time to open a table.
func jsonMembers(object string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		var name string
		depth, valueStart := 0, 0
		for i := 0; i < len(object); i++ {
			switch c := object[i]; {
			case c == '"':
				start := i + 1
				if i = endOfString(object, start); depth == 1 && valueStart == 0 {
					name = object[start:i]
				}
			case c == '{' || c == '[':
				depth++
			case depth > 1:
				if c == '}' || c == ']' {
					depth--
				}
			case c == ':':
				valueStart = i + 1
			case (c == ',' || c == '}') && valueStart > 0:
				if !yield(name, strings.TrimSpace(object[valueStart:i])) {
					return
				}
				valueStart = 0
			}
		}
	}
}

func endOfString(text string, i int) int {
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return min(i, len(text))
}
