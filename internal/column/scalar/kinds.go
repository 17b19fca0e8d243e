package scalar

import "lakefs-mount/schema"

// IsNumber reports an integer, a float or a decimal.
func IsNumber(k schema.Kind) bool { return k.IsInteger() || k.IsFloat() || k == schema.Decimal }

// IsBytes reports a kind whose values are runs of text or bytes.
func IsBytes(k schema.Kind) bool { return k == schema.String || k == schema.JSON || k == schema.Binary }

// PortableZone returns the zone if a table can have it, and otherwise UTC. One column in a zone like +05:30 would keep some readers from the whole table.
func PortableZone(zone string) string {
	t := schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: zone}
	if _, err := schema.Parse("column " + t.String()); err != nil {
		return "UTC"
	}
	return zone
}
