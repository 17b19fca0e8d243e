package view

// PartitionBy returns the table's partition columns. isExact is false if the rows of a file may have other values than its Partition.
func (s *Projection) PartitionBy() (columns []string, isExact bool) {
	return s.table.PartitionBy, s.table.Naming == nil || !s.table.Naming.PartitionsInFiles
}

// TableID returns the id of the table that the shape shows.
func (s *Projection) TableID() string { return s.table.ID }
