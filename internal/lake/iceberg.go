package lake

// The folders of the store that the Iceberg catalog uses. No version depends on any of them.
const (
	IcebergFolder = "_iceberg"
	// LocationsFolder has a folder for each table id, where engines write. Nothing else is kept there, so no engine's clean-up can harm the lake.
	LocationsFolder = IcebergFolder + "/tables"
	// SnapshotsFolder has a folder for each table id, with its generated metadata files, manifest lists and manifests.
	SnapshotsFolder = IcebergFolder + "/snapshots"
	// DerivedFolder has a folder for each storage id, with its family's converted copies and position delete files.
	DerivedFolder = IcebergFolder + "/derived"
)

// LocationOf returns the name, in the store, of the folder where engines write the files of the table with an id.
func LocationOf(table string) string { return LocationsFolder + "/" + table }
