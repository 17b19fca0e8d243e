package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lakefs-mount/internal/external/tablefolder"
)

// DeletionVector says where the positions of a file's deleted rows are.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         int64  `json:"offset,omitzero"`
	SizeInBytes    int64  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

const inlineStorage, relativeStorage, absoluteStorage = "i", "u", "p"

func (v *DeletionVector) id() string {
	if v == nil {
		return ""
	}
	return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDv, v.Offset)
}

func (v *DeletionVector) rows() int64 {
	if v == nil {
		return 0
	}
	return v.Cardinality
}

func (v *DeletionVector) check(folder tablefolder.Folder) error {
	switch {
	case v == nil:
	case v.Offset < 0 || v.Offset > math.MaxInt32 || v.SizeInBytes < 0 || v.SizeInBytes > math.MaxInt32 || v.Cardinality < 0:
		return corrupt("a deletion vector has a size that is out of range")
	case v.StorageType != inlineStorage:
		_, err := v.name(folder)
		return err
	}
	return nil
}

// name returns the name of the file of a deletion vector that is not inline.
func (v *DeletionVector) name(folder tablefolder.Folder) (string, error) {
	const uuidDigits = 20
	switch v.StorageType {
	case absoluteStorage:
		return nameOf(folder, v.PathOrInlineDv)
	case relativeStorage:
		cut := max(len(v.PathOrInlineDv)-uuidDigits, 0)
		id, err := uuid.FromBytes(decodeZ85(v.PathOrInlineDv[cut:]))
		if err != nil {
			return "", corrupt("the deletion vector %.80q has no UUID", v.PathOrInlineDv)
		}
		return path.Join(v.PathOrInlineDv[:cut], "deletion_vector_"+id.String()+".bin"), nil
	}
	return "", fmt.Errorf("it has a deletion vector of the storage type %.20q, which is not supported", v.StorageType)
}

// read returns the positions of the deleted rows. The error of an inline vector names the data file.
func (v *DeletionVector) read(ctx context.Context, folder tablefolder.Folder, dataFile string) (*roaring.Bitmap, error) {
	if v.StorageType == inlineStorage {
		data := decodeZ85(v.PathOrInlineDv)
		positions, err := parseVector(data[:min(int64(len(data)), v.SizeInBytes)], v.Cardinality)
		return positions, folder.Fault(dataFile, err)
	}
	name, err := v.name(folder)
	if err != nil {
		return nil, folder.Fault(name, err)
	}
	return ReadVector(ctx, folder, name, max(v.Offset, 1), v.SizeInBytes, v.Cardinality) // the file starts with the number of its format
}

// ReadVector reads a stored deletion vector. Its size leaves out the length before it and the checksum after it.
func ReadVector(ctx context.Context, folder tablefolder.Folder, name string, offset, size, cardinality int64) (positions *roaring.Bitmap, err error) {
	data, err := readFramed(ctx, folder, name, offset, size)
	if err == nil {
		positions, err = parseVector(data, cardinality)
	}
	return positions, folder.Fault(name, err)
}

func readFramed(ctx context.Context, folder tablefolder.Folder, name string, offset, size int64) ([]byte, error) {
	const framing = 4 // a size before, and a checksum after
	object, err := folder.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	if offset+size+2*framing > object.Size() {
		return nil, corrupt("it ends before a deletion vector does")
	}
	framed := make([]byte, size+2*framing)
	if _, err := io.ReadFull(io.NewSectionReader(object, offset, int64(len(framed))), framed); err != nil {
		return nil, err
	}
	data, be := framed[framing:][:size], binary.BigEndian
	if int64(be.Uint32(framed)) != size || be.Uint32(framed[len(framed)-framing:]) != crc32.ChecksumIEEE(data) {
		return nil, corrupt("a deletion vector does not match its checksum")
	}
	return data, nil
}

// parseVector reads the portable form, and the older form of the specification's example. Both have a bitmap for each 2^32 rows.
func parseVector(data []byte, cardinality int64) (*roaring.Bitmap, error) {
	const portableMagic, portableHeader, olderMagic, olderHeader = 1681511377, 16, 1681511376, 12
	positions, le, be, err := roaring.New(), binary.LittleEndian, binary.BigEndian, errors.New("its form is unknown")
	switch {
	case len(data) >= portableHeader && le.Uint32(data) == portableMagic && le.Uint64(data[4:]) == 1 && le.Uint32(data[12:]) == 0:
		positions, err = parseBitmap(data[portableHeader:], cardinality)
	case len(data) >= olderHeader && be.Uint32(data) == olderMagic && be.Uint32(data[4:]) == 1:
		positions, err = parseBitmap(data[olderHeader:], cardinality)
	case len(data) >= olderHeader && le.Uint32(data) == portableMagic && le.Uint64(data[4:]) == 0 && cardinality == 0:
		err = nil
	}
	if err != nil {
		return nil, corrupt("a deletion vector cannot be read: %w", err)
	}
	return positions, nil
}

// parseBitmap rebuilds a bitmap from its ranges, since the library trusts the stored order, and its
// Validate refuses some bitmaps that Java writes.
func parseBitmap(data []byte, cardinality int64) (positions *roaring.Bitmap, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("its containers are malformed")
		}
	}()
	stored, positions := roaring.New(), roaring.New()
	if _, err := stored.ReadFrom(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	for start, end := range stored.Ranges() {
		positions.AddRange(uint64(start), end)
	}
	if found := int64(positions.GetCardinality()); found != cardinality {
		return nil, fmt.Errorf("it has %d rows, and the log says %d", found, cardinality)
	}
	return positions, nil
}

// decodeZ85 returns nil for text that is not Z85.
func decodeZ85(text string) (data []byte) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	if len(text)%5 != 0 {
		return nil
	}
	for ; text != ""; text = text[5:] {
		word, group := uint64(0), text[:5]
		if len(text) == 5 { // Rust's encoder starts the last group with a # for each byte that it lacks
			group = strings.TrimLeft(group, "#")
		}
		for _, c := range []byte(group) {
			digit := strings.IndexByte(digits, c)
			if word = word*85 + uint64(digit); digit < 0 || word > math.MaxUint32 {
				return nil
			}
		}
		data = append(data, binary.BigEndian.AppendUint32(nil, uint32(word))[min(5-len(group), 4):]...)
	}
	return data
}
