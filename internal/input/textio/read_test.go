package textio

import (
	"strings"
	"testing"
)

const ab = "a int, b string"

// readable has texts with their schema, if that is inferred, and their rows.
var readable = []struct {
	input
	want string
}{
	// Quotes and line ends.
	{input{text: "\ufeffB,a\r\nx,1\r\n\r\n", columns: ab}, `[1,"x"]`},
	{input{text: "a,b\r1,x\r2,y", columns: ab}, `[1,"x"] [2,"y"]`},
	{input{text: "a,b\n1,\n\"\",\"\"", columns: ab}, `[1,null] [null,""]`},
	{input{text: "a,b\n\"1\",\"x,\"\"y\"\"\r\nz\"\n2, 5\" \n", columns: ab}, `[1,"x,\"y\"\r\nz"] [2," 5\" "]`},
	{input{text: `a,b` + "\n" + `1,"say \"x\", c:\\"` + "\n"}, `a int64, b string: [1,"say \"x\", c:\\"]`},
	{input{text: "a,b\n1,\"c:\\\"\n"}, `a int64, b string: [1,"c:\\"]`},
	{input{text: "'a','b'\n1,'it''s'\n"}, `a int64, b string: [1,"it's"]`},
	{input{text: "a,b\n1,'x, y'\n2,z\n"}, `a int64, b string: [1,"x, y"] [2,"z"]`},
	{input{text: "a,b\n1,'tis\n2,'x'\n"}, `a int64, b string: [1,"'tis"] [2,"'x'"]`},
	{input{format: TSV, text: "a\tb\n1\t\"Hi\", she said\n"}, `a int64, b string: [1,"\"Hi\", she said"]`},
	{input{text: "a,b\n1,\"x\"\n", flags: "quote=none"}, `a int64, b string: [1,"\"x\""]`},
	{input{text: "\"a\",\"b\"\n\"1\",\"\"\n\"\",\"\"\n\"2\",\"x\"\n"}, `a int64, b string: [1,null] [2,"x"]`},
	{input{text: "a,b,c\n1,\"2\",\"2026-03-01\"\n"}, `a int64, b string, c date: [1,"2","2026-03-01"]`},
	{input{text: "a, b, c\n1, \"x, y\", z\n2, , w \n"}, `a int64, b string, c string: [1,"x, y","z"] [2,null,"w"]`},
	{input{text: "b\n" + strings.Repeat("x", 300_000), columns: ab}, `[null,"` + strings.Repeat("x", 300_000) + `"]`},
	{input{text: "", columns: ab}, ""},

	{input{text: "\"a\",\"b\"\n" + strings.Repeat("\"1\",\"x\"\n", 201) + "\"2\",\"\"\n\"3\",\n", columns: ab},
		strings.Repeat(`[1,"x"] `, 201) + `[2,""] [3,null]`},
	{input{text: "\"a, b\"\n\"1\"\n\"\"\n", columns: `"a, b" string`}, `["1"] [""]`},
	{input{text: "a\tb\n1\tx\\ty\\\\N\n2\t\\N\n", flags: "quote=escaped"}, `a int64, b string: [1,"x\ty\\N"] [2,null]`},
	{input{text: "\" first name\",\"\"\n\"\",\"\"\n\"x\",\"\"\n"}, `"first name" string: ["x"]`},

	// Delimiters.
	{input{text: "a;b\n1,5;x,y\n2,5;z,w\n"}, `a float64, b string: [1.5,"x,y"] [2.5,"z,w"]`},
	{input{text: "a|b\n1|x\n"}, `a int64, b string: [1,"x"]`},
	{input{text: "a\tb,c\n1\tx,y\n"}, `a int64, "b,c" string: [1,"x,y"]`},
	{input{text: "a,b\n1,x;y|z\n"}, `a int64, b string: [1,"x;y|z"]`},
	{input{text: "sep=^\na^b\n1^x\n"}, `a int64, b string: [1,"x"]`},
	{input{text: "a;b,c\n1;x,y\n", columns: `a int, "b,c" string`}, `[1,"x,y"]`},
	{input{text: "a b\n1 x\n", flags: "delimiter=space"}, `a int64, b string: [1,"x"]`},
	{input{text: "a\nx;y\nz\nu;v;w\n"}, `a string: ["x;y"] ["z"] ["u;v;w"]`},
	{input{text: "Sent to\na\nb\nc;d\ne;f\n"}, `"Sent to" string: ["a"] ["b"] ["c;d"] ["e;f"]`},
	{input{text: "price\n1,5\n2,25\n"}, `price float64: [1.5] [2.25]`},

	// Titles, headers and empty rows.
	{input{text: "Report\na,b\n1,x\n"}, `a int64, b string: [1,"x"]`},
	{input{text: "Sales, March\n\na;b;c\nx;y;z\n"}, `a string, b string, c string: ["x","y","z"]`},
	{input{text: "Staff list\nname,city\nAda,London\n"}, `name string, city string: ["Ada","London"]`},
	{input{text: "Report,,\n,,\na,b,c\n1,x,y\n,,\n  \n2,z,w\n,,\n"}, `a int64, b string, c string: [1,"x","y"] [2,"z","w"]`},
	{input{text: "Exported:,2026-03-01\nBy:,Ada\na,b\n1,x\n"}, `a int64, b string: [1,"x"]`},
	{input{text: "Key list\n\na\n1\n\n2\n"}, `a int64: [1] [2]`},
	{input{text: "Report\n\nland,2019,2020\nx,1,2\n"}, `land string, 2019 int64, 2020 int64: ["x",1,2]`},
	{input{text: "Report\nb,a\nx,\n", columns: ab}, `[null,"x"]`},
	{input{text: "#a,b\n1,x\n#2,y\n"}, `"#a" string, b string: ["1","x"] ["#2","y"]`},
	{input{text: "a,b\n\nx,y\nz,1\n"}, `a string, b string: ["x","y"] ["z","1"]`},
	{input{text: "a,b\nb,a\n", columns: "a string, b string"}, `["b","a"]`},
	{input{text: " A , b\t\n1,x\n", columns: ab}, `[1,"x"]`},
	{input{text: ",a,b,\n0,1,x,\n1,2,y\n2,3,z,,\n"}, `a int64, b string: [1,"x"] [2,"y"] [3,"z"]`},
	{input{text: "0,1\n5,6\n"}, `0 int64, 1 int64: [5,6]`},
	{input{text: "1,x\n2,y\n", flags: "header=none", columns: ab}, `[1,"x"] [2,"y"]`},
	{input{text: "1,x\n", flags: "header=none"}, `column1 int64, column2 string: [1,"x"]`},
	{input{text: "\"Q1\" x,y\r\n\r\na,b\r\n1,x\r\n", flags: "header=3"}, `a int64, b string: [1,"x"]`},
	{input{text: "a,b\n,\n\n1,x\n", flags: "null=,"}, `a int64, b string: [null,null] [1,"x"]`},

	{input{text: "Exported by:,Ann\n\nname,city\nAda,Rome\nBob,Oslo\n"}, `name string, city string: ["Ada","Rome"] ["Bob","Oslo"]`},
	{input{text: "name,2020,2025\nAda,36,4\n"}, `name string, 2020 int64, 2025 int64: ["Ada",36,4]`},
	{input{text: "# a,b\n1,2\n"}, `"# a" int64, b int64: [1,2]`},

	// Numbers.
	{input{text: "a,b\n1E5,1e5\n12345,0.5\n"}, `a string, b float64: ["1E5",100000] ["12345",0.5]`},
	{input{text: "a;b\n1.234,5;1.200\n-0,5;45\n"}, `a float64, b int64: [1234.5,1200] [-0.5,45]`},
	{input{text: "a;b\n1,5;1,234\n"}, `a float64, b float64: [1.5,1.234]`},
	{input{text: "a;b\n1.5;1.234\n"}, `a float64, b float64: [1.5,1.234]`},
	{input{text: "a;b\n1,5;1.234\n", flags: "decimal=,"}, `a float64, b int64: [1.5,1234]`},
	{input{text: "a,b\n1.234,\"1,234,567\"\n"}, `a float64, b int64: [1.234,1234567]`},
	{input{text: "a,b\n2.5,\"1,200\"\n"}, `a float64, b int64: [2.5,1200]`},
	{input{text: "a,b\n2.5,\"3,14\"\n"}, `a float64, b string: [2.5,"3,14"]`},
	{input{text: "a;b\n1\u00a0234,5;1'000\n(2,5); 7 \n3,5-;\u22128\n"}, `a float64, b int64: [1234.5,1000] [-2.5,7] [-3.5,-8]`},
	{input{text: "a;b;c;d;e\n1,5;555 123 456;(1);007;12e45\n2.5;555 123 457;(2);+49;13e46\n"},
		`a string, b string, c string, d string, e string: ["1,5","555 123 456","(1)","007","12e45"] ["2.5","555 123 457","(2)","+49","13e46"]`},
	{input{text: "a\n192.168.100.200\n"}, `a string: ["192.168.100.200"]`},
	{input{text: "a\n" + strings.Repeat("1\n", 40) + "late\n"}, `a string: ` + strings.Repeat(`["1"] `, 40) + `["late"]`},

	// Dates and times.
	{input{text: "a,b\n03/04/2026,01/02/2026\n13/04/2026,\n"}, `a date, b date: ["2026-04-03","2026-02-01"] ["2026-04-13",null]`},
	{input{text: "a\n3/4/2026 1:05 PM\n4/13/2026 12:00:01 AM\n"}, `a timestamp(us): ["2026-03-04T13:05:00"] ["2026-04-13T00:00:01"]`},
	{input{text: "a\n03.04.2026\n2026/4/3\n3 Apr 2026\n3-apr-2026\n\"Friday, April 3rd, 2026\"\n"}, "a date: " + strings.TrimSpace(strings.Repeat(`["2026-04-03"] `, 5))},
	{input{text: "a\n2026-04-03 10:00:00 UTC\n2026-04-03 15:30:00 +0530\n"}, `a timestamp(us, UTC): ["2026-04-03T10:00:00Z"] ["2026-04-03T10:00:00Z"]`},
	{input{text: "a\n03/04/26\n03/04/69\n", flags: "date-format=mdy"}, `a date: ["2026-03-04"] ["1969-03-04"]`},
	{input{text: "a\n03/04/2026 10:00\n", flags: "date-format=DD/MM/YYYY"}, `a timestamp(us): ["2026-04-03T10:00:00"]`},
	{input{text: "a,b\n03042026,5\n", flags: "date-format=%d%m%Y"}, `a date, b int64: ["2026-04-03",5]`},
	{input{text: "a,b\n2026-07-01 12:00,2026-07-01\n", flags: "timezone=Europe/Berlin"},
		`a timestamp(us, Europe/Berlin), b date: ["2026-07-01T10:00:00Z","2026-07-01"]`},
	{input{text: "a,b,c,d\n1.2.26,2:1,12:30,9:05:00\n"}, `a string, b string, c string, d time(us): ["1.2.26","2:1","12:30","09:05:00"]`},
	{input{text: "a,b\n20260403,-1 days +23:59:59.5\n,26:00:00\n", columns: "a date, b duration(ms)"}, `["2026-04-03","-500ms"] [null,"93600000ms"]`},

	{input{text: "a\n26-Apr-03\n12/25/2026\n03/04/2026\n", flags: "date-format=ymd"}, `a date: ["2026-04-03"] ["2026-12-25"] ["2026-03-04"]`},
	{input{text: "a\n2026-01-01 06:00\n2026-01-01\n", flags: "timezone=+05:30"}, `a timestamp(us, UTC): ["2026-01-01T00:30:00Z"] ["2025-12-31T18:30:00Z"]`},

	// Booleans and nulls.
	{input{text: "a,b\nN,true\nY,yes\nT,no\n"}, `a string, b string: ["N","true"] ["Y","yes"] ["T","no"]`},
	{input{text: "a,b,c,d,e\nYes,t,WAHR,F,NO\nno,f,FALSCH,F,NO\n"}, `a bool, b string, c bool, d string, e string: [true,"t",true,"F","NO"] [false,"f",false,"F","NO"]`},
	{input{text: "a\n1\noff\nN\n", columns: "a bool"}, `[true] [false] [false]`},
	{input{text: "a,b\n1,NULL\n2,\\N\n"}, `a int64, b string: [1,"NULL"] [2,null]`},
	{input{text: "a,b\n1,NULL\nNULL,\"NULL\"\n#N/A,None\n"}, `a int64, b string: [1,null] [null,"NULL"] [null,"None"]`},
	{input{text: "a,b,c\n1,NA,NA\nNA,DE,Ada\n"}, `a int64, b string, c string: [1,"NA","NA"] [null,"DE","Ada"]`},
	{input{text: "a,b\n-999,NA\n1,-\n", flags: "null=-999,-"}, `a int64, b string: [null,"NA"] [1,null]`},
	{input{text: "a,b\nNaN,NaN\n", columns: "a int, b float64"}, `[null,"NaN"]`},
	{input{text: "l\n\"[1,null]\"\nNULL\n", columns: "l list<int>"}, `[[1,null]] [null]`},

	// Encodings.
	{input{text: "a\nRen\xe9e \x80\n", flags: "encoding=windows-1252"}, `a string: ["Renée €"]`},
	{input{text: "\xff\xfea\x00\n\x00\xe9\x00"}, `a string: ["é"]`},
	{input{text: "\x00a\x00\n\x00\xe9", flags: "encoding=utf-16be"}, `a string: ["é"]`},
	{input{text: "a\n\xcc\xe8\xf0\xe0\n", flags: "encoding=cp1251"}, `a string: ["Мира"]`},

	// JSON.
	{input{format: JSON, text: `{"a":{"n":1},"b":{"n":2}}`, columns: "a struct<n int>, b struct<n int>"}, `[{"n":1},{"n":2}]`},
	{input{format: JSON, text: `{"a":{"n":1},"b":{"m":2}}`}, `a struct<n int64>, b struct<m int64>: [{"n":1},{"m":2}]`},
	{input{format: JSON, text: `{"a":{"n":1},"b":{"n":2}} {}`}, `a struct<n int64>, b struct<n int64>: [{"n":1},{"n":2}] [null,null]`},
	{input{format: JSONLines, text: `{"a":{"n":1},"b":{"n":2}}`}, `a struct<n int64>, b struct<n int64>: [{"n":1},{"n":2}]`},
	{input{format: JSON, text: `{"a":{"b":1}} {"a":""} {"a":"N/A"}`}, `a struct<b int64>: [{"b":1}] [null] [null]`},
	{input{format: JSONLines, text: `{"B":"\u00e9\n","a":2.0}` + "\n\n" + `{"b":{"k":[1]}}`, columns: ab}, `[2,"é\n"] [null,"{\"k\":[1]}"]`},
	{input{format: JSON, text: "[\n {\"a\": 1,\n  \"b\": \"}\\\"\"},\r\n {\"a\": 2},\n]\n"}, `a int64, b string: [1,"}\""] [2,null]`},
	{input{format: JSON, text: "[]", columns: ab}, ""},
	{input{format: JSONLines, text: `{"a":1.234,"b":"NaN"}{"a":-Infinity,"b":"x NaN"} {"a":NaN}`}, `a float64, b string: [1.234,"NaN"] ["-Inf","x NaN"] ["NaN",null]`},
	{input{format: JSONLines, text: `{"a":"1","b":"13/04/2026","c":1,"d":"NA"} {"b":"03/04/2026","c":"N/A","d":""}`},
		`a string, b date, c int64, d string: ["1","2026-04-13",1,"NA"] [null,"2026-04-03",null,""]`},
	{input{format: JSONLines, text: `{"s":{"l":["1,5","1,234"]}}`, columns: "s struct<l list<float64>>"}, `[{"l":[1.5,1.234]}]`},
	{input{format: JSONLines, text: `{"b":[]} {"c":{"d":true},"B":[1,2.5]}`}, `b list<float64>, c struct<d bool>: [[],null] [[1,2.5],{"d":true}]`},
	{input{format: JSONLines, text: `{"a":1,"b":{},"c":[1]} {"a":[1],"c":{"d":1}}`}, `a string, b string, c string: ["1","{}","[1]"] ["[1]",null,"{\"d\":1}"]`},
	{input{format: JSONLines, text: `{"s":null} {"s":{}} {"s":{"l":[[],null,[1,2],[3]]}}`, columns: "s struct<x int, l list<list<int>>>"},
		`[null] [{"x":null,"l":null}] [{"x":null,"l":[[],null,[1,2],[3]]}]`},
	{input{format: JSONLines, text: `{"m":{"1":"NaN","2":null}}`, columns: "m map<int, float64>"}, `[{"1":"NaN","2":null}]`},
	{input{format: JSONLines, text: `{"m":[{"value":true,"key":[1]}]}`, columns: "m map<list<int>, bool>"}, `[[{"key":[1],"value":true}]]`},
}

func TestRead(t *testing.T) {
	forEachBlockSize(func() {
		for _, c := range readable {
			out, err := c.load(t)
			if err != nil {
				t.Errorf("%.80q fails with %v", c.text, err)
				continue
			}
			got := out.values()
			if c.columns == "" {
				got = out.layout.Schema.String() + ": " + got
			}
			if got != c.want {
				t.Errorf("%.80q reads as\n%.300s; want\n%.300s", c.text, got, c.want)
			}
		}
	})
}

const strict = "a int not null, s struct<l list<int8>>"

var refused = []struct {
	input
	want string
}{
	{input{text: "a\n1\n2.5\n", columns: strict}, `row 2, column "a": the value "2.5" does not fit int32`},
	{input{text: "a,s\n,{}\n", columns: strict}, `row 1, column "a": the value is null`},
	{input{text: "a,s\n1,\n\n1\n", columns: strict}, "line 4: it has 1 value but the header has 2"},
	{input{text: "a,s\n1,\"{\n2,\n", columns: strict}, "line 2: a quote is never closed"},
	{input{text: "a,s\n\"1\"2,\n", columns: strict}, "follows a closing quote"},
	{input{text: "a,s\n1,{x\n", columns: strict}, `row 1, column "s": the value "{x" does not fit`},
	{input{text: "a,email\n", columns: strict}, `no column "email"`},
	{input{text: "s\n", columns: strict}, `"a" is "not null" but the input lacks it`},
	{input{text: "a,b\n1,2,3\n4,5,6\n"}, "line 2: it has 3 values"},
	{input{text: "a,b\nx,y\nand z\np,q\nr,s\n"}, "line 3: it has 1 value"},
	{input{text: "a,b\nx,y\n\np,q,r\n"}, "line 4: it has 3 values"},
	{input{text: "id,name\n1,x\n\nc,d,e\n1,2,3\n4,5,6\n"}, "line 4: it has 3 values"},
	{input{text: "Report\n\na,b\n1,x\n2,y\n3,z,w\n"}, "line 6: it has 3 values"},

	{input{text: "Staff list,,\nname,city,\nAda,Rome,\nBob,Oslo,\nCy,Rio,Brazil,moved\nDi,Bern,\n"}, "line 5: it has 4 values"},
	{input{text: "name,age\nAda,30\nBob,40\n\nteam,size,floor\nred,2,1\nblue,3,2\n"}, "--header"},
	{input{text: "Movie genres\nAction|Comedy\nDrama|Crime\n"}, "--header"},
	{input{text: "# of units,name\nunknown,Ada\n5,Bob\n6,Cy\n"}, "--header"},
	{input{text: "x,y\na,b\nz,w\n", columns: "a string, b string"}, "--header 1 or --header 2"},
	{input{text: "a,b\nx,y\na,b\nz,w\n"}, "line 3: it repeats the header"},
	{input{text: "1,Ada,unknown\n2,Bob,36\n"}, "--header none"},
	{input{text: "Ada,NULL\nBob,36\n"}, "--header none"},
	{input{text: "Ada,1990\nBob,1985\n"}, "--header none"},
	{input{text: "a\tb\nx\\ty\t\\N\n"}, "--quote escaped"},
	{input{text: "a,b\n2.000,x\n", columns: ab}, "--decimal"},
	{input{text: "a\tb\n2.000\tx\n15\ty\n"}, "--decimal"},
	{input{text: "a\tb\n1.000\t25.12.2026\n"}, "--decimal"},
	{input{text: "a\n03/04/2026\n", flags: "date-format=ymd"}, "ambiguous"},
	{input{text: "a;b,c\n1;x,y\n"}, "--delimiter"},
	{input{text: "name\nSmith, John\nDoe, Jane\n"}, "--header 1 or --header 2"},
	{input{text: "1,x\n2,y\n"}, "--header none"},
	{input{text: "a\n1\n", flags: "header=5"}, "no line 5"},
	{input{text: "a;b\n1,5;1.234\n"}, `column "b": the value "1.234" is ambiguous: it is 1.234 with a decimal point and 1234 with a decimal comma`},
	{input{text: "a;b\n1.234;x\n1,5;y\n", columns: "a float64, b string"}, "--decimal"},
	{input{text: "a;b\n1.234;x\n"}, "--decimal"},
	{input{text: "a\n\"1,234\"\n"}, "--decimal"},
	{input{text: "a\n1.5\n", flags: "decimal=,", columns: "a float64"}, "the decimal mark is set to ','"},
	{input{text: "a\n01/01/2026\n03/04/2026\n"}, `row 2, column "a": the value "03/04/2026" is ambiguous`},
	{input{text: "a\n13/01/2026\n01/13/2026\n03.04.2026\n"}, "day first and with the month first"},
	{input{text: "a\n13/04/26\n", columns: "a date"}, "--date-format"},
	{input{text: "a\n04/13/2026\n", flags: "date-format=dmy", columns: "a date"}, "no such date"},
	{input{text: "a\n2026-03-01 10:00\n", columns: "a timestamptz"}, "--timezone"},
	{input{text: "a\n2026-10-25 02:30\n", flags: "timezone=Europe/Berlin"}, "showed it twice"},
	{input{text: "a\n2026-03-29 02:30\n", flags: "timezone=Europe/Berlin"}, "skipped it"},
	{input{text: "a\nNA\n", flags: "null=-", columns: "a int"}, `"NA" does not fit`},
	{input{text: "a\n\xcc\xe8\xf0\xe0\n"}, "--encoding"},
	{input{text: "a\né\n" + strings.Repeat("x", 700_000) + "\n\xe9\n"}, `line 4: "\xe9" is not valid UTF-8`},
	{input{text: "a\rb\rV\x8elez\r"}, `line 3: "V\x8elez" is not valid UTF-8; name the file's encoding, most likely with --encoding windows-1252`},
	{input{text: "Stra\xdfe\n1\n"}, `line 1: "Stra\xdfe"`},
	{input{format: JSONLines, text: "{}\n{\"a\": \"\x81\"}\n", flags: "encoding=windows-1252"}, "line 2: "},
	{input{text: "\xff\xfea\x00\n\x00\xe9"}, "cut short"},
	{input{text: "PK\x03\x04"}, "a zip archive"},

	{input{format: JSONLines, text: `{"a":1}` + "\n" + `{"a":1,"s":{"z":1}}`, columns: strict}, `row 2: the table has no column "s.z"`},
	{input{format: JSONLines, text: `{"a":1,"s":{"l":[1,300]}}`, columns: strict}, `row 1, column "s.l.element": the value "300"`},
	{input{format: JSONLines, text: `{"a":1,"s":[]}`, columns: strict}, "another shape"},
	{input{format: JSONLines, text: `{"a":1,"A":2}`, columns: strict}, `"A" and an earlier key differ only by letter case`},
	{input{format: JSON, text: `{"u1":{"n":1,"s":"x"},"u2":{"s":"y"}}`}, `one object of objects, keyed by "u1", "u2"`},
	{input{format: JSON, text: `{"a":{"0":1,"1":2},"b":{"0":"x","1":NaN}}`, columns: ab}, `orient="records"`},
	{input{format: JSON, text: `{"u1":{"n":1},"u2":{"n":2},"u3":{"n":"` + strings.Repeat("x", 200_000) + `"}}`}, "keyed by"},
	{input{format: JSONLines, text: `{}`, columns: strict}, "the value is null"},
	{input{format: JSONLines, text: `{"a":1}` + "\n" + `{"a":2` + "\n" + `{"a":3}`}, "line 2: it is not valid JSON"},
	{input{format: JSON, text: `[{"a":1},` + "\n" + `{"a":2}`}, "line 2: the array is never closed"},
	{input{format: JSON, text: `[[1]]`}, "is not an object"},
}

func TestReadErrorsNameTheCause(t *testing.T) {
	forEachBlockSize(func() {
		for _, c := range refused {
			if _, err := c.load(t); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.80q fails with %v; want %q", c.text, err, c.want)
			}
		}
	})
}

func TestReadGivesNoticeOfItsChoices(t *testing.T) {
	for text, want := range map[string]string{
		"Report\n\na,b\n1,x\n":  `line 3, so "Report"`,
		"a,b\n1,x\n,\n,\n":      "2 empty rows",
		",a\n0,x\n":             "row numbers",
		"a,b\n1,NULL\n2,x\n":    `NULL in column "b", which stays text`,
		"a,b\n1,NULL\nNULL,x\n": `null in the text of column "b"`,
		"a\n1\n2\nTotal\n":      `column "a" is a string, since it holds "Total"`,
		"a,b\n1,x\n\n2,y\n":     "",
	} {
		out, err := input{text: text}.load(t)
		if err != nil || !strings.Contains(out.notices, want) || want == "" && out.notices != "" {
			t.Errorf("%q gives %q, %v; want %q", text, out.notices, err, want)
		}
	}
}

func TestKnownColumnsAskOnlyForWhatTheyNeed(t *testing.T) {
	known := mustParse(t, "i int32, f float32, d decimal(4,1), day date, s struct<x int8>, m map<string, int8>")
	for text, want := range map[string]string{
		`{"i":2.0,"f":0.1,"d":1.5,"day":"2026-03-01"}`:                       "i null, f null, d null, day null",
		`{"i":3000000000,"f":0.123456789,"d":1.25,"day":"2026-03-01 10:00"}`: "i int64, f float64, d decimal(3,2), day timestamp(us)",
		`{"i":"x","s":{"x":1,"y":1},"m":{"a":1,"b":300},"new":true}`:         "i null, s struct<x null, y int64>, m map<null, int64>, new bool",
	} {
		f, err := input{format: JSONLines, text: text}.open(t, known, nil)
		if err != nil {
			t.Fatal(err)
		}
		inference, err := infer(f)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, field := range inference.Fields() {
			got = append(got, field.String())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s asks for %q; want %s", text, got, want)
		}
	}
}
