package arrowmeta

import (
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/google/flatbuffers/go"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

type offset = flatbuffers.UOffsetT

// Arrow returns the "ARROW:schema" entry, or "" if Parquet's schema is enough.
func Arrow(s schema.Schema) string {
	if !slices.ContainsFunc(s.Fields, needsArrow) {
		return ""
	}
	b := builder{flatbuffers.NewBuilder(1024)}
	fields := b.fields(s.Fields)
	// When a file has an Arrow entry, pyarrow looks for the pandas entry inside it.
	metadata := b.metadata(PandasKey, Pandas(s))
	b.StartObject(4)
	b.PrependUOffsetTSlot(schemaFields, fields, 0)
	b.PrependUOffsetTSlot(schemaMetadata, metadata, 0)
	header := b.EndObject()

	b.StartObject(5)
	b.PrependInt16Slot(messageVersion, metadataV5, 0)
	b.PrependByteSlot(messageHeaderType, headerSchema, 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.Finish(b.EndObject())

	message := b.FinishedBytes()
	padding := -len(message) & 7
	framed := binary.LittleEndian.AppendUint32(nil, continuation)
	framed = binary.LittleEndian.AppendUint32(framed, uint32(len(message)+padding))
	return base64.StdEncoding.EncodeToString(slices.Concat(framed, message, make([]byte, padding)))
}

func needsArrow(f schema.Field) bool {
	t := f.Type
	// Without the entry, polars reads a float16 as two bytes, and json as binary.
	return t.Kind == schema.Duration || t.Kind == schema.Float16 || t.Kind == schema.JSON || t.Zone != "" && t.Zone != "UTC" || slices.ContainsFunc(t.Fields, needsArrow)
}

type builder struct{ *flatbuffers.Builder }

func (b builder) metadata(key, value string) offset {
	if value == "" {
		return 0
	}
	k, v := b.CreateString(key), b.CreateString(value)
	b.StartObject(2)
	b.PrependUOffsetTSlot(0, k, 0)
	b.PrependUOffsetTSlot(1, v, 0)
	return b.CreateVectorOfTables([]offset{b.EndObject()})
}

func (b builder) fields(fields []schema.Field) offset {
	elements := make([]offset, len(fields))
	for i, f := range fields {
		elements[i] = b.field(f)
	}
	return b.CreateVectorOfTables(elements)
}

func (b builder) field(f schema.Field) offset {
	members := f.Type.Fields
	if f.Type.Kind == schema.Map {
		members = []schema.Field{{Name: "key_value", Required: true, Type: schema.Type{Kind: schema.Struct, Fields: members}}}
	}
	var metadata offset
	if f.Type.Kind == schema.UUID { // json is a plain string, since polars has no string functions for an extension
		metadata = b.metadata(extensionKey, uuidExtension)
	}
	name, children := b.CreateString(f.Name), b.fields(members)
	tag, details := b.fieldType(&f.Type)
	b.StartObject(7)
	b.PrependUOffsetTSlot(fieldName, name, 0)
	b.PrependBoolSlot(fieldNullable, !f.Required, false)
	b.PrependByteSlot(fieldTypeTag, tag, 0)
	b.PrependUOffsetTSlot(fieldType, details, 0)
	b.PrependUOffsetTSlot(fieldChildren, children, 0)
	b.PrependUOffsetTSlot(fieldMetadata, metadata, 0)
	return b.EndObject()
}

var tags = map[schema.Kind]byte{
	schema.Bool: tagBool, schema.String: tagUTF8, schema.JSON: tagUTF8, schema.Binary: tagBinary, schema.Decimal: tagDecimal,
	schema.Date: tagDate, schema.Time: tagTime, schema.Timestamp: tagTimestamp, schema.Duration: tagDuration,
	schema.List: tagList, schema.Map: tagMap, schema.Struct: tagStruct,
}

func (b builder) fieldType(t *schema.Type) (tag byte, details offset) {
	const always = -1 // a default that no value equals, so the slot is written
	var zone offset
	if t.Zone != "" {
		zone = b.CreateString(t.Zone)
	}
	tag, width := tags[t.Kind], int32(batch.Width(t))
	b.StartObject(2)
	switch bits, signed := t.Kind.IntegerBits(); {
	case bits > 0:
		tag = tagInt
		b.PrependInt32Slot(0, int32(bits), always)
		b.PrependBoolSlot(1, signed, false)
	case t.Kind.IsFloat():
		tag = tagFloat
		b.PrependInt16Slot(0, int16(width/4), always) // half, single, double
	case t.Kind == schema.UUID || t.Length > 0:
		tag = tagFixedBinary
		b.PrependInt32Slot(0, width, always)
	case t.Kind == schema.Decimal:
		b.PrependInt32Slot(0, int32(t.Precision), always)
		b.PrependInt32Slot(1, int32(t.Scale), always)
	case t.Kind == schema.Date:
		b.PrependInt16Slot(0, 0, always) // days
	case t.Unit != 0:
		b.PrependInt16Slot(0, int16(slices.Index(timeUnits, t.Unit)), always)
		b.PrependUOffsetTSlot(1, zone, 0)
		if t.Kind == schema.Time {
			b.PrependInt32Slot(1, 8*width, always)
		}
	}
	return tag, b.EndObject()
}
