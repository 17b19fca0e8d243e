package textio

import (
	"strings"
	"testing"
)

func sheet(rows ...string) input {
	const header = `<c t="inlineStr"><is><t>a</t></is></c><c t="inlineStr"><is><t>b</t></is></c>`
	return input{format: XLSX, text: workbook("<row>"+strings.Join(append([]string{header}, rows...), "</row><row>")+"</row>", "", "0")}
}

func TestValuesStayAsGiven(t *testing.T) {
	const one, failed = `<c><v>1</v></c>`, `<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`
	for _, c := range []struct {
		input
		want, notice string
	}{
		// Codes.
		{input{text: "a,b\n0,+5.2\n-0,+5\n1e3,0.5\n2.0,1.23457E+14\n", columns: "a int, b float64"}, `[0,5.2] [0,5] [1000,0.5] [2,123457000000000]`, ""},
		{input{text: "a,b\n007,007\n+4915,+1\n1.23457E+14,x\n", columns: "a int64, b string", flags: "numbers=loose"}, `[7,"007"] [4915,"+1"] [123457000000000,"x"]`, ""},
		{input{text: "a\n007\n", flags: "numbers=loose"}, `a string: ["007"]`, ""},
		{input{text: "a\n1\n1.23457E+14\n"}, `a float64: [1] [123457000000000]`, `float64, since it holds "1.23457E+14" in row 2`},

		// Words for null.
		{input{text: "region,n\nEMEA,1\nNA,2\nAPAC,NA\n"}, `region string, n int64: ["EMEA",1] ["NA",2] ["APAC",null]`, "give --null NA"},
		{input{text: "a,n\nNone,None\nnil,nil\nNull,Null\nsome,1\n"}, `a string, n int64: ["None",null] ["nil",null] ["Null",null] ["some",1]`, "stays text"},
		{input{text: "a,n\nNULL,NULL\n<NA>,<NA>\nsome,1\n"}, `a string, n int64: [null,null] [null,null] ["some",1]`, `null in the text of column "a"`},
		{input{text: "\"a\",\"n\"\n\"x\",\"NULL\"\n\"NULL\",\"2\"\n"}, `a string, n int64: ["x",null] [null,2]`, `null in the text of column "a"`},
		{input{text: "a,n\n\"x, y\",1\nNA,NA\n"}, `a string, n int64: ["x, y",1] ["NA",null]`, "stays text"},
		{input{text: "\"a\",\"n\"\n\"x\",\"NA\"\n\"NA\",\"2\"\n"}, `a string, n int64: ["x",null] ["NA",2]`, "stays text"},
		{input{text: "a,n\nNA,NULL\nx,1\n"}, `a string, n int64: ["NA",null] ["x",1]`, "give --null NA,NULL"},
		{input{text: "\"a\",\"n\"\n\"EMEA\",1\n\"NA\",2\nNA,NA\n"}, `a string, n int64: ["EMEA",1] ["NA",2] [null,null]`, `null in the text of column "a"`},
		{input{text: "a,b,n\n" + strings.Repeat("\"word\",\"words\",1\n", 20) + "NA,NA,NA\n\"word\",unquoted,1\n", columns: "a string, b string, n int"},
			strings.Repeat(`["word","words",1] `, 20) + `[null,"NA",null] ["word","unquoted",1]`, `NA in column "b", which stays text`},
		{input{text: "a,n\nx,1\nNA,NA\n", flags: "null=NA"}, `a string, n int64: ["x",1] [null,null]`, ""},

		// Letters for true and false.
		{input{text: "a,b,c\nf,T,y\nt,F,n\n"}, `a string, b string, c bool: ["f","T",true] ["t","F",false]`, "t and f may be codes"},
		{input{text: "a\nf\nt\n", columns: "a bool"}, `[false] [true]`, ""},

		// Odd cells and error values.
		{input{text: "a\n2.5\n$1234.50\n"}, `a string: ["2.5"] ["$1234.50"]`, `it holds "$1234.50" in row 2`},
		{input{format: JSONLines, text: `{"s":{"a":1}} {"s":{"a":"$5"}}`}, `s struct<a string>: [{"a":"1"}] [{"a":"$5"}]`, `"s.a" is a string, since it holds "$5" in row 2`},
		{input{text: "a\n1\n#DIV/0!\n#N/A\n#WERT!\nErr:502\n"}, `a int64: [1] [null] [null] [null] [null]`, `"#DIV/0!" in row 2, column "a", and 3 more`},
		{input{text: "a\n-\n#REF!\n", columns: "a date", flags: "null=-"}, `[null] [null]`, `"#REF!" in row 2`},
		{input{text: "a,n\n#DIV/0!,1\n,2\n"}, `a string, n int64: [null,1] [null,2]`, `"#DIV/0!" in row 1, column "a"; a spreadsheet's error is read as null`},
		{input{text: "a,n\n\"#DIV/0!\",1\n"}, `a string, n int64: ["#DIV/0!",1]`, ""},
		{input{text: "a,n\nx,1\n#N/A,#N/A\n\"#N/A\",2\n"}, `a string, n int64: ["x",1] [null,null] ["#N/A",2]`, "unless the file holds it as text"},
		{input{text: "a,n\n#DIV/0!,1\n", columns: "a string, n int"}, `["#DIV/0!",1]`, "stays text"},
		{input{text: "a\nx\n#REF!\n#tag!\n"}, `a string: ["x"] ["#REF!"] ["#tag!"]`, `stays text; if it means null, give --null '#REF!'`},
		{sheet(one+`<c t="str"><v>x</v></c>`, failed+`<c t="e"><v>#NEW,ONE</v></c>`, `<c t="e"><v>#N/A</v></c><c t="str"><v>#REF!</v></c>`),
			`a int64, b string: [1,"x"] [null,null] [null,"#REF!"]`, `"#DIV/0!" in row 2, column "a", and 1 more`},

		// Inline strings.
		{sheet(one+`<c t="inlineStr"><v>0</v><is><t>x</t></is></c>`, one+`<c t="inlineStr"><is><r><t>y</t></r><r><t>z</t></r></is><v>yz</v></c>`, one+`<c t="inlineStr"><v>w</v></c>`),
			`a int64, b string: [1,"x"] [1,"yz"] [1,"w"]`, ""},

		// Years of two digits.
		{input{text: "a\n8/20/17\n1/2/2018\n"}, `a string: ["8/20/17"] ["1/2/2018"]`, `"8/20/17" in row 1 has a year of two digits; for dates, give --date-format mdy, and`},
		{input{text: "a\n28-May-15\n1-Jun-15\n"}, `a string: ["28-May-15"] ["1-Jun-15"]`, "give --date-format dmy or"},
		{input{text: "a\n20.08.17\n"}, `a string: ["20.08.17"]`, "give --date-format dmy or --date-format ymd"},
		{input{text: "a\n6/1/47\n6/1/70\n", flags: "date-format=mdy"}, `a date: ["2047-06-01"] ["1970-06-01"]`, "in 1969 to 2068, which gives 1970 to 2047; for 1900 to 1999, give --century 1900"},
		{input{text: "a\n6/1/47\n6/1/00\n", flags: "date-format=mdy century=1900"}, `a date: ["1947-06-01"] ["1900-06-01"]`, ""},
		{input{text: "a\n1/2/17\n8/20/17\n8/21/17\n", flags: "date-format=dmy"}, `a string: ["1/2/17"] ["8/20/17"] ["8/21/17"]`, `"8/20/17" in row 2 is no date under --date-format`},
		{input{text: "a\n010649\n010650\n", flags: "date-format=%d%m%y century=1950", columns: "a date"}, `["2049-06-01"] ["1950-06-01"]`, ""},
	} {
		forEachBlockSize(func() {
			out, err := c.load(t)
			if err != nil {
				t.Errorf("%.80q fails with %v", c.text, err)
				return
			}
			got := out.values()
			if c.columns == "" {
				got = out.layout.Schema.String() + ": " + got
			}
			if got != c.want || !strings.Contains(out.notices, c.notice) || c.notice == "" && out.notices != "" {
				t.Errorf("%.80q reads as\n%s, with %q; want\n%s, with %q", c.text, got, out.notices, c.want, c.notice)
			}
		})
	}
}

func TestCodesAndRoundedIDsAreRefused(t *testing.T) {
	for columns, texts := range map[string]string{
		"a int64":         "007 02134 +4915 -007 (007) +5.0 1.23457E+14 1,23457E+14",
		"a decimal(20,0)": "007 +4915 1.23457E+14",
		"a float64":       "007 +4915 003.1",
		"a decimal(9,2)":  "007 +4915",
	} {
		for text := range strings.FieldsSeq(texts) {
			for _, in := range []input{{text: "a\n1\n\"" + text + "\"\n"}, {format: JSONLines, text: `{"a":1} {"a":"` + text + `"}`}} {
				in.columns = columns
				_, err := in.load(t)
				if err == nil || !strings.Contains(err.Error(), `row 2, column "a": the value "`+text) || !strings.HasSuffix(err.Error(), "--numbers loose") {
					t.Errorf("%q as %s fails with %v", in.text, columns, err)
				}
				in.flags = "numbers=loose"
				if _, err := in.load(t); err != nil {
					t.Errorf("%q as %s fails with %v, though it follows the advice", in.text, columns, err)
				}
			}
		}
	}
}
