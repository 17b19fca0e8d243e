package spec

import (
	"bytes"
	"cmp"
	"compress/flate"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/schema"
)

// Limits on one manifest or manifest list. Engines aim at manifests of 8 MiB.
const (
	// MaxManifestBytes limits the file, and also its records once they are decompressed.
	MaxManifestBytes = 256 << 20
	maxRecords       = 1 << 20
	maxItems         = 4 * schema.MaxColumns // of one array
	maxValues        = 1 << 25               // at any depth, since a null takes no bytes and a metric takes far more memory than bytes
	maxSchemaBytes   = 1 << 20
	maxSchemaNodes   = 4 << 10
)

const avroMagic, syncBytes = "Obj\x01", 16

// readRecords calls read for each record of an Avro object container file. The library's own reader is not used, as it can neither find
// fields by id nor limit what a record allocates.
func readRecords(data []byte, read func(d *decoder, record *node) error) error {
	file := avroio.Input{Rest: data}
	if string(file.Fixed(int64(len(avroMagic)))) != avroMagic {
		return errors.New("it is no Avro file")
	}
	var schemaText, codecName string
	file.Items(func() {
		switch key, value := file.Bytes(), file.Bytes(); string(key) {
		case "avro.schema":
			schemaText = string(value)
		case "avro.codec":
			codecName = string(value)
		}
	})
	marker := file.Fixed(syncBytes)
	if file.Err != nil {
		return file.Err
	}
	record, err := compile(schemaText)
	if err != nil {
		return err
	}
	codec, err := codecOf(codecName)
	if err != nil {
		return err
	} else if codec != nil {
		defer func() { _ = codec.Close() }()
	}
	var d decoder
	for size, records := 0, int64(0); len(file.Rest) > 0; {
		count, block := file.Within(0, math.MaxInt32), file.Bytes()
		if !bytes.Equal(file.Fixed(syncBytes), marker) {
			return avroio.ErrCorrupt
		}
		if codec != nil {
			if block, err = codec.(ocf.BoundedDecompressor).DecompressBounded(block, maxBlockBytes); err != nil {
				return fmt.Errorf("an Avro block cannot be decompressed: %v", err) //nolint:errorlint // an io.EOF must not end a caller's reading
			}
		}
		if size, records = size+len(block), records+count; size > MaxManifestBytes || records > maxRecords {
			return fmt.Errorf("it has more than %d MiB or %d entries, which are the limits", MaxManifestBytes>>20, maxRecords)
		}
		d.Rest = block
		for range count {
			if err := read(&d, record); d.Err != nil || err != nil {
				return cmp.Or(d.Err, err)
			}
		}
		if err := d.End(); err != nil {
			return err
		}
	}
	return nil
}

// maxBlockBytes limits one decompressed block. pyiceberg writes a whole manifest list as one.
const maxBlockBytes = 64 << 20

// codecOf returns nil for blocks that are not compressed.
func codecOf(name string) (ocf.Codec, error) {
	switch name {
	case "", "null":
		return nil, nil
	case "deflate":
		return ocf.DeflateCodec(flate.DefaultCompression), nil
	case "snappy":
		return ocf.SnappyCodec(), nil
	case "zstandard", "zstd": // the second is a slip of some releases of pyiceberg
		return ocf.ZstdCodec(nil, nil)
	}
	return nil, tablelog.FeatureError(fmt.Sprintf("the Avro codec %.40q", name))
}

// node is what the decoder needs to know about an Avro type, and about the field that has it.
type node struct {
	kind     string
	id       int64 // Iceberg's field id, or -1
	size     int64 // of a fixed
	logical  string
	children []node // a record's fields, a union's branches, or the item of an array or a map
}

// compiled remembers some schemas, since parsing one takes longer than reading a small manifest.
var compiled = sync.OnceValue(func() *lru.Cache[string, *node] {
	cache, _ := lru.New[string, *node](16)
	return cache
})

func compile(text string) (*node, error) {
	if root, has := compiled().Get(text); has {
		return root, nil
	} else if len(text) > maxSchemaBytes {
		return nil, errors.New("its Avro schema is too large")
	}
	parsed, err := avroio.Compile(text)
	if err != nil {
		return nil, err
	}
	var names avroio.Names
	nodes := 0
	var translate func(from *avro.SchemaNode, namespace string, depth int) node
	translate = func(from *avro.SchemaNode, namespace string, depth int) node {
		if nodes++; nodes > maxSchemaNodes || depth > schema.MaxDepth {
			err = errors.New("its Avro schema is recursive, too deep or too wide")
			return node{}
		}
		from = names.Resolve(from, namespace)
		n := node{kind: from.Type, id: -1, size: int64(from.Size), logical: from.LogicalType}
		switch from.Type {
		case "record":
			for i := range from.Fields {
				field := translate(&from.Fields[i].Type, from.Namespace, depth+1)
				if id, has := from.Fields[i].Props["field-id"].(int64); has {
					field.id = id
				}
				n.children = append(n.children, field)
			}
		case "union":
			for i := range from.Branches {
				n.children = append(n.children, translate(&from.Branches[i], namespace, depth+1))
			}
		case "array":
			n.children = []node{translate(from.Items, namespace, depth+1)}
		case "map":
			n.children = []node{translate(from.Values, namespace, depth+1)}
		}
		return n
	}
	root := translate(parsed.Root(), "", 0)
	if err != nil {
		return nil, err
	}
	compiled().Add(text, &root)
	return &root, nil
}

// decoder reads the values of one file. After an error, it returns zeros.
type decoder struct {
	avroio.Input
	values int
}

var errWrongType = errors.New("a field has another Avro type than the specification gives it")

// branch returns the type of the value that follows, or nil for a null.
func (d *decoder) branch(n *node) *node {
	if d.values++; d.values > maxValues {
		d.Fail(fmt.Errorf("it has more than %d values, which is the limit", maxValues))
	}
	if n.kind == "union" {
		i := d.Within(0, int64(len(n.children)-1))
		if d.Err != nil {
			return nil
		}
		n = &n.children[i]
	}
	if n.kind == "null" || d.Err != nil {
		return nil
	}
	return n
}

func (d *decoder) is(n *node, kinds ...string) bool {
	if !slices.Contains(kinds, n.kind) {
		d.Fail(errWrongType)
	}
	return d.Err == nil
}

// fields calls read for each field of a record that is not null, with its id and its type. read must consume the value.
func (d *decoder) fields(record *node, read func(id int64, n *node)) {
	for i := 0; i < len(record.children) && d.is(record, "record"); i++ {
		if n := d.branch(&record.children[i]); n != nil {
			read(record.children[i].id, n)
		}
	}
	d.is(record, "record")
}

// items calls read for each item of an array or a map. An item that takes no bytes is refused, so that the work follows the file's size.
func (d *decoder) items(n *node, read func(item *node)) {
	if !d.is(n, "array", "map") {
		return
	}
	count := 0
	d.Items(func() {
		left := len(d.Rest)
		if n.kind == "map" {
			d.Bytes()
		}
		if item := d.branch(&n.children[0]); item != nil {
			read(item)
		}
		if count++; count > maxItems || len(d.Rest) == left {
			d.Fail(avroio.ErrCorrupt)
		}
	})
}

func (d *decoder) long(n *node) int64 {
	d.is(n, "long", "int")
	return d.Long()
}

func (d *decoder) int(n *node) int32 {
	d.is(n, "long", "int")
	return int32(d.Int())
}

func (d *decoder) bool(n *node) bool {
	d.is(n, "boolean")
	return !bytes.Equal(d.Fixed(1), []byte{0})
}

func (d *decoder) string(n *node) string {
	d.is(n, "string")
	return string(d.Bytes())
}

// bytes returns a copy, which is not nil.
func (d *decoder) bytes(n *node) []byte {
	d.is(n, "bytes")
	return append([]byte{}, d.Bytes()...)
}

// scalar returns a value of any scalar type as a single value. It may share memory with the block.
func (d *decoder) scalar(n *node) []byte {
	var value []byte
	switch n.kind {
	case "boolean":
		return d.Fixed(1)
	case "int", "enum":
		return batch.AppendInt(nil, d.Int(), 4)
	case "long":
		return batch.AppendInt(nil, d.Long(), 8)
	case "float":
		return d.Fixed(4)
	case "double":
		return d.Fixed(8)
	case "fixed":
		value = d.Fixed(n.size)
	case "string", "bytes":
		value = d.Bytes()
	default:
		d.Fail(errWrongType)
	}
	if n.logical == "decimal" {
		return shortestDecimal(value)
	} else if n.logical == "uuid" && n.kind == "string" {
		if id, err := uuid.ParseBytes(value); err == nil {
			return id[:]
		}
	}
	return value
}

func (d *decoder) skip(n *node) {
	switch n.kind {
	case "record":
		d.fields(n, func(_ int64, field *node) { d.skip(field) })
	case "array", "map":
		d.items(n, d.skip)
	default:
		d.scalar(n)
	}
}
