package arrowmeta

import (
	"slices"

	"lakefs-mount/schema"
)

// AddsNothing reports whether an "ARROW:schema" entry gives readers the very types that they would take from Parquet's schema.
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
