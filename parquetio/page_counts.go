package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// pageCounts counts a chunk's pages by their type and encoding. Only this tells a reader that all pages use the dictionary.
// Trino then filters and groups by the dictionary's entries, and Java readers skip a row group whose dictionary lacks a value.
type pageCounts []format.PageEncodingStats

func (c *pageCounts) add(header *format.PageHeader) {
	page := format.PageEncodingStats{PageType: header.Type, Encoding: header.DataPageHeader.V.Encoding, Count: 1}
	switch header.Type {
	case format.DataPageV2:
		page.Encoding = header.DataPageHeaderV2.V.Encoding
	case format.DictionaryPage:
		page.Encoding = header.DictionaryPageHeader.V.Encoding
	}
	for i := range *c {
		if counted := &(*c)[i]; counted.PageType == page.PageType && counted.Encoding == page.Encoding {
			counted.Count++
			return
		}
	}
	*c = append(*c, page)
}

// footer returns the counts for a chunk's metadata. A chunk with no dictionary needs none.
func (c pageCounts) footer() []format.PageEncodingStats {
	if !slices.ContainsFunc(c, func(pages format.PageEncodingStats) bool { return pages.PageType == format.DictionaryPage }) {
		return nil
	}
	return slices.Clone(c)
}
