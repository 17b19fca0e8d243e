//go:build cgo

package duck

/*
void duckCheck(void *info, void *chunk, void *result);
*/
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// check tests the values that DuckDB casts in order to compare them: text to a number or a time, or an exact number to a float.
type check struct {
	what     string // names the values in a message
	from, to schema.Type
	isJSON   bool // the text is a JSON value
	// rounding is set if integers are compared with floats only by < or >. Rounded in this direction, each integer
	// compares as it would exactly, even above 2^53.
	rounding big.Accuracy
}

// run fails if the cast would change a value.
func (c *check) run(text []byte) error {
	if c.from.Kind != schema.String {
		if fitsFloat(text, &c.from, &c.to) {
			return nil
		}
		return fmt.Errorf("%s holds %s, which would be rounded to be matched with a %s; CAST the other side to %s", c.what, text, c.to, typeText(&c.from))
	}
	if c.isJSON {
		text = bytes.Trim(text, `"`)
	}
	if c.isJSON && string(text) == "null" || isShortInteger(text) && scalar.IsNumber(c.to.Kind) {
		return nil
	}
	if loss, _ := lossOf(string(text), &c.to, false); loss != "" {
		return fmt.Errorf("%s holds the text %.80q, which cannot be compared with %s: %s; %s", c.what, text, c.to, loss, textAdvice(&c.to))
	}
	return nil
}

// isShortInteger is a fast path for the commonest text, a few digits, which any cast to a number preserves.
func isShortInteger(text []byte) bool {
	return len(text) > 0 && len(text) <= digitsOfAnyFloat && text[0] != '0' && !slices.ContainsFunc(text, func(c byte) bool { return c < '0' || c > '9' })
}

// round returns the text of the nearest float on one side of a whole number.
func (c *check) round(text []byte) (string, error) {
	mode := map[big.Accuracy]big.RoundingMode{big.Below: big.ToNegativeInf, big.Above: big.ToPositiveInf}[c.rounding]
	rounded, _, err := big.ParseFloat(string(text), 10, uint(mantissaBits(&c.to)), mode)
	if err != nil {
		return "", err
	}
	value, _ := rounded.Float64()
	return strconv.FormatFloat(value, 'g', -1, 64), nil
}

func mantissaBits(float *schema.Type) int {
	if float.Kind == schema.Float64 {
		return 53
	}
	return 24
}

// wholeLimit returns the number up to which a float type holds every integer exactly.
func wholeLimit(float *schema.Type) float64 { return math.Ldexp(1, mantissaBits(float)) }

// textAdvice gives the ways to compare text with another type.
func textAdvice(other *schema.Type) string {
	return "put a constant in quotes, CAST the other side to VARCHAR, or if that is meant, CAST the text to " + typeText(other)
}

const digitsOfAnyFloat = 6

// fitsFloat reports whether the text of an exact number comes back from a float as the same number.
func fitsFloat(text []byte, exact, float *schema.Type) bool {
	if len(text) <= digitsOfAnyFloat {
		return true
	}
	if whole, isWhole := new(big.Int).SetString(string(text), 10); isWhole { // its shortest text may have other digits than the float
		return whole.BitLen()-int(whole.TrailingZeroBits()) <= mantissaBits(float)
	}
	rounded, err := scalar.Parse(nil, float, text)
	if err != nil {
		return false
	}
	given, _ := scalar.Parse(nil, exact, text)
	back, err := scalar.Parse(nil, exact, scalar.Format(nil, float, rounded))
	return err == nil && slices.Equal(given, back)
}

// checkFunction is an SQL function that runs one of the engine's checks, given by its index, on some text and
// returns the text. floatMacro converts a number to DOUBLE, and runs a check only on numbers beyond a limit.
const (
	checkFunction = "lakefs_check"
	floatMacro    = "lakefs_float"
	makeFloat     = "; CREATE MACRO " + floatMacro + "(n, most, number) AS " +
		"CASE WHEN n BETWEEN -most AND most THEN n::DOUBLE ELSE " + checkFunction + "(n::VARCHAR, number)::DOUBLE END"
)

// around returns the SQL that goes before and after an operand to have it checked.
func (c *check) around(number int) (before, after string) {
	if c.isJSON {
		return " CAST(" + checkFunction + "(", fmt.Sprintf(", %d) AS JSON)", number)
	} else if c.from.Kind == schema.String {
		return " " + checkFunction + "(", fmt.Sprintf(", %d)", number)
	}
	most := 0.0
	if scalar.IsWhole(&c.from) {
		most = wholeLimit(&c.to)
	}
	return " CAST(" + floatMacro + "(", fmt.Sprintf(", %.0f, %d) AS %s)", most, number, typeText(&c.to))
}

func (e *engine) registerCheck() error {
	f, text, number := db.CreateScalarFunction(), db.CreateLogicalType(db.TypeVarchar), db.CreateLogicalType(db.TypeInteger)
	defer db.DestroyScalarFunction(&f)
	defer db.DestroyLogicalType(&text)
	defer db.DestroyLogicalType(&number)
	address, release := box(e)
	db.ScalarFunctionSetExtraInfo(f, address, release)
	db.ScalarFunctionSetName(f, checkFunction)
	db.ScalarFunctionAddParameter(f, text)
	db.ScalarFunctionAddParameter(f, number)
	db.ScalarFunctionSetReturnType(f, text)
	db.ScalarFunctionSetFunction(f, C.duckCheck)
	if db.RegisterScalarFunction(e.connection, f) != db.StateSuccess {
		return errors.New("DuckDB does not take the function " + checkFunction)
	}
	return nil
}

//export duckCheck
func duckCheck(address, chunk, result unsafe.Pointer) {
	info := db.FunctionInfo{Ptr: address}
	e := unbox[*engine](db.ScalarFunctionGetExtraInfo(info))
	if e.runCallback(func() error { return e.checkChunk(db.DataChunk{Ptr: chunk}, db.Vector{Ptr: result}) }) {
		db.ScalarFunctionSetError(info, "a value cannot be compared")
	}
}

func (e *engine) checkChunk(chunk db.DataChunk, result db.Vector) error {
	var texts member
	input, count := db.DataChunkGetVector(chunk, 0), int(db.DataChunkGetSize(chunk))
	texts.data, texts.validity = db.VectorGetData(input), db.VectorGetValidity(input)
	numbers := unsafe.Slice((*uint32)(db.VectorGetData(db.DataChunkGetVector(chunk, 1))), count)
	if count == 0 || int(numbers[0]) >= len(e.checks) {
		return errors.New("there is no function " + checkFunction + " for statements to call")
	}
	c := &e.checks[numbers[0]]
	if c.rounding == big.Exact {
		db.VectorReferenceVector(result, input)
	}
	for row := range count {
		if texts.isNull(row) {
			if c.rounding != big.Exact {
				db.VectorEnsureValidityWritable(result)
				db.ValiditySetRowInvalid(db.VectorGetValidity(result), db.IdxT(row))
			}
			continue
		}
		text, err := getString(nil, bytesAt(unsafe.Add(texts.data, row*stringBytes), stringBytes))
		if err == nil && c.rounding == big.Exact {
			err = c.run(text)
		} else if err == nil {
			var rounded string
			rounded, err = c.round(text)
			db.VectorAssignStringElement(result, db.IdxT(row), rounded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
