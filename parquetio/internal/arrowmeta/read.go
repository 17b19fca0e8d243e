package arrowmeta

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/google/flatbuffers/go"

	"lakefs-mount/schema"
)

// Slots and constants of Arrow's Message.fbs and Schema.fbs.
const (
	messageVersion, messageHeaderType, messageHeader = 0, 1, 2
	schemaFields, schemaMetadata                     = 1, 2

	fieldName, fieldNullable, fieldTypeTag, fieldType, fieldDictionary, fieldChildren, fieldMetadata = 0, 1, 2, 3, 4, 5, 6

	extensionKey  = "ARROW:extension:name"
	uuidExtension = "arrow.uuid"
	jsonExtension = "arrow.json"
	metadataV5    = 4
	headerSchema  = 1
	continuation  = 0xffffffff

	tagInt, tagFloat, tagBinary, tagUTF8, tagBool, tagDecimal = 2, 3, 4, 5, 6, 7
	tagDate, tagTime, tagTimestamp, tagList, tagStruct        = 8, 9, 10, 12, 13
	tagFixedBinary, tagMap, tagDuration                       = 15, 17, 18
)

// timeUnits is indexed by Arrow's TimeUnit.
var timeUnits = []schema.Unit{schema.Second, schema.Milli, schema.Micro, schema.Nano}

var errDamaged = errors.New("its " + ArrowKey + " entry cannot be read")

// ApplyArrow gives fields the zones and durations that an "ARROW:schema" entry records.
func (h *Hints) ApplyArrow(fields []schema.Field, text string) error {
	return withSchema(text, func(s *table) { h.applyFields(fields, s, schemaFields, true) })
}

func withSchema(text string, use func(*table)) (err error) {
	defer func() {
		if recover() != nil { // flatbuffers reports a bad offset by panicking
			err = errDamaged
		}
	}()
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return errDamaged
	}
	if binary.LittleEndian.Uint32(data) == continuation {
		data = data[4:]
	}
	data = data[4:]
	message := table{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
	use(message.child(messageHeader))
	return nil
}

// applyFields follows the Parquet schema, so a damaged entry cannot make it loop.
func (h *Hints) applyFields(fields []schema.Field, parent *table, slot int, named bool) {
	if parent.length(slot) != len(fields) {
		return
	}
	for i := range fields {
		if field := parent.element(slot, i); !named || string(field.bytes(fieldName)) == fields[i].Name {
			h.applyType(&fields[i], field)
		}
	}
}

func (h *Hints) applyType(f *schema.Field, field *table) {
	// UUID, JSON and variant extensions need no hint, as tables have types for them.
	if name := field.extension(); name != "" && name != uuidExtension && name != jsonExtension && f.Type.Kind != schema.JSON {
		h.Extensions = append(h.Extensions, Extension{f.Name, name})
	}
	t := &f.Type
	switch tag := field.GetByteSlot(offsetOf(fieldTypeTag), 0); {
	case tag == tagDuration && t.Kind == schema.Int64:
		*t = schema.Type{Kind: schema.Duration, Unit: timeUnits[field.child(fieldType).GetInt16Slot(offsetOf(0), 1)]}
	case tag == tagInt && t.Kind == schema.Binary:
		h.Extensions = append(h.Extensions, Extension{f.Name, "int128"})
	case tag == tagTimestamp && t.Kind == schema.Timestamp:
		if zone := field.child(fieldType).label(1); isZoneName(zone) {
			t.Zone = zone
		}
	case tag == tagMap && t.Kind == schema.Map:
		h.applyFields(t.Fields, field.element(fieldChildren, 0), fieldChildren, false)
	case t.Kind.IsNested():
		h.applyFields(t.Fields, field, fieldChildren, t.Kind == schema.Struct)
	}
}

func isZoneName(zone string) bool {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+-:/"
	return zone != "" && strings.Trim(zone, allowed) == ""
}

type table struct{ flatbuffers.Table }

func offsetOf(slot int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*slot) }

func (t *table) at(slot int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(offsetOf(slot)))
}

func (t *table) follow(pointer flatbuffers.UOffsetT) *table {
	return &table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(pointer)}}
}

func (t *table) child(slot int) *table { return t.follow(t.Pos + t.at(slot)) }

func (t *table) element(slot, i int) *table {
	return t.follow(t.Vector(t.at(slot)) + flatbuffers.UOffsetT(4*i))
}

func (t *table) length(slot int) int {
	if t.at(slot) == 0 {
		return 0
	}
	return t.VectorLen(t.at(slot))
}

func (t *table) bytes(slot int) []byte {
	if t.at(slot) == 0 {
		return nil
	}
	return t.ByteVector(t.Pos + t.at(slot))
}

// Fields can share strings and metadata, so without these limits a small entry could make each of thousands of fields costly.
const maxLabelBytes, maxFieldMetadata = 100, 100

// label returns a string that should be short, truncated to maxLabelBytes.
func (t *table) label(slot int) string {
	text := t.bytes(slot)
	return string(text[:min(len(text), maxLabelBytes)])
}

// extension returns the name of a field's extension type, or "".
func (t *table) extension() string { return t.entry(fieldMetadata, extensionKey) }

// entry returns the label stored under a key in a list of metadata, or "".
func (t *table) entry(slot int, key string) string {
	for i := range min(t.length(slot), maxFieldMetadata) {
		if entry := t.element(slot, i); string(entry.bytes(0)) == key {
			return entry.label(1)
		}
	}
	return ""
}

// AddsNothing reports whether an "ARROW:schema" entry gives readers the same types that they would take from Parquet's schema.
func AddsNothing(fields []schema.Field, text string) (isPlain bool) {
	err := withSchema(text, func(s *table) {
		isPlain = s.entry(schemaMetadata, PandasKey) == "" && arePlain(fields, s, schemaFields)
	})
	return isPlain && err == nil
}

func arePlain(fields []schema.Field, parent *table, slot int) bool {
	if parent.length(slot) != len(fields) {
		return false
	}
	for i := range fields {
		if field := parent.element(slot, i); field.extension() != "" || field.at(fieldDictionary) != 0 || !hasPlainType(&fields[i].Type, field) {
			return false
		}
	}
	return true
}

func hasPlainType(t *schema.Type, field *table) bool {
	const dateUnit, days, millis, decimalBits = 0, 0, 1, 2
	switch tag := field.GetByteSlot(offsetOf(fieldTypeTag), 0); tag {
	case tagDate:
		return field.child(fieldType).GetInt16Slot(offsetOf(dateUnit), millis) == days
	case tagDecimal:
		return field.child(fieldType).GetInt32Slot(offsetOf(decimalBits), 128) == 128
	case tagTimestamp:
		details := field.child(fieldType)
		return timeUnits[details.GetInt16Slot(offsetOf(0), 0)] == t.Unit && details.label(1) == t.Zone
	case tagList, tagStruct:
		return arePlain(t.Fields, field, fieldChildren)
	default:
		return slices.Contains([]byte{tagInt, tagFloat, tagBinary, tagUTF8, tagBool}, tag)
	}
}
