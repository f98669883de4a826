package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// maxRequestBytes bounds a body that carries no document.
	maxRequestBytes = 128 << 10
	// maxValues bounds what decoding can allocate, since {} is two bytes on the
	// wire and a whole struct in memory. A full batch has half as many.
	maxValues = 20 * wire.MaxBatchWrites
)

// readBody reads the body, within the route's limit and the memory in flight.
func (c *call) readBody() ([]byte, error) {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, fence.Errorf(fence.Invalid, "Content-Encoding is not supported; send the body uncompressed.")
	}
	size, limit := c.r.ContentLength, c.route.maxBody
	if size > limit {
		return nil, fence.Errorf(fence.TooLarge, "The body is %d bytes long; the limit is %d.", size, limit)
	}
	expected := size
	if size < 0 {
		expected = limit
	}
	if err := c.reserve(c.cost(expected)); err != nil {
		return nil, err
	}
	var body []byte
	var err error
	if size < 0 {
		body, err = io.ReadAll(io.LimitReader(c.r.Body, limit+1))
	} else {
		body = make([]byte, size)
		_, err = io.ReadFull(c.r.Body, body)
	}
	switch {
	case err != nil:
		return nil, fence.Errorf(fence.Unavailable, "The body did not arrive in full and in time. Nothing was changed; send it again.")
	case int64(len(body)) > limit:
		return nil, fence.Errorf(fence.TooLarge, "The body is longer than the limit of %d bytes.", limit)
	}
	c.keep(c.cost(int64(len(body))))
	return body, nil
}

func (c *call) parseBody(into any) error {
	body, err := c.readBody()
	if err != nil {
		return err
	}
	return decodeJSON(body, into)
}

// decodeJSON refuses what encoding/json would quietly change or drop: unknown,
// repeated and wrongly cased fields, and text that is not Unicode. Its errors
// never quote a value, which could be a secret.
func decodeJSON(body []byte, into any) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(body) == 0 {
		return nil // an empty body counts as {}, so that the error names the missing field
	}
	if err := prescan(body); err != nil {
		return err
	}
	misfits, err := strictjson.UnmarshalStrict(body, into)
	if isSyntax, offset := strictjson.SyntaxErrorOffset(err); isSyntax {
		return fence.Errorf(fence.Invalid, "The body is not valid JSON, or is nested too deeply, at byte %d.", offset)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fence.Errorf(fence.Invalid, "%s must be %s", printable(wrong.Field), describe(wrong.Type))
	}
	if fence.CodeOf(err) != "" {
		return err
	}
	if err != nil {
		return fence.Errorf(fence.Invalid, "The body must be a JSON object.")
	}
	if len(misfits) > 0 {
		return fence.Errorf(fence.Invalid, "The body has this %s. The fields are %s.",
			printable(misfits[0].Error()), fieldNames(reflect.TypeOf(into).Elem(), "json"))
	}
	return nil
}

func prescan(body []byte) error {
	if !utf8.Valid(body) {
		return fence.Errorf(fence.Invalid, "The body is not valid UTF-8.")
	}
	values, quoted := 0, false
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			quoted = !quoted
		case ',':
			if !quoted {
				values++
			}
		case '\\':
			if r := escapedRune(body[i:]); utf16.IsSurrogate(r) {
				if utf16.DecodeRune(r, escapedRune(body[i+6:])) == utf8.RuneError {
					return fence.Errorf(fence.Invalid, "The body has half of a surrogate pair at byte %d.", i)
				}
				i += 6
			}
			i++
		}
	}
	if values > maxValues {
		return fence.Errorf(fence.TooLarge, "The body has over %d JSON values. A batch takes up to %d writes.", maxValues, wire.MaxBatchWrites)
	}
	return nil
}

// escapedRune returns the value of a leading \uXXXX, or 0.
func escapedRune(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	n, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n)
}

// parseQuery fills a struct's `query` fields, and refuses any other parameter.
func (c *call) parseQuery(into any) error {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	values, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return fence.Errorf(fence.Invalid, "The query string is malformed; percent-encode each value.")
	}
	target := reflect.ValueOf(into).Elem()
	for field, value := range target.Fields() {
		name := field.Tag.Get("query")
		given := values[name]
		delete(values, name)
		if len(given) > 1 {
			return fence.Errorf(fence.Invalid, "The query parameter %s is given more than once.", name)
		}
		if len(given) == 1 && given[0] != "" && !setField(value, given[0]) {
			return fence.Errorf(fence.Invalid, "The query parameter %s must be %s.", name, describe(field.Type))
		}
	}
	if len(values) == 0 {
		return nil
	}
	unknown := printable(slices.Min(slices.Collect(maps.Keys(values))))
	if target.NumField() == 0 {
		return fence.Errorf(fence.Invalid, "This route takes no query parameter, but has %q. In a path, a literal ? is %%3F.", unknown)
	}
	return fence.Errorf(fence.Invalid, "The query parameter %q is unknown. The parameters are %s.", unknown, fieldNames(target.Type(), "query"))
}

func setField(field reflect.Value, text string) bool {
	var err error
	switch p := field.Addr().Interface().(type) {
	case *string:
		*p = text
		return utf8.ValidString(text) && !strings.Contains(text, "\x00")
	case *bool:
		*p, err = strconv.ParseBool(text)
	case *int:
		*p, err = strconv.Atoi(text)
	case *int64:
		*p, err = strconv.ParseInt(text, 10, 64)
	case *time.Time:
		*p, err = time.Parse(time.RFC3339Nano, text)
	default:
		return false
	}
	return err == nil
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 time such as 2026-01-31T09:00:00Z"
	case kind == reflect.Pointer:
		return describe(t.Elem())
	case kind == reflect.String:
		return "a string of text"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "an array"
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	}
	return "a whole number below 2^63"
}

func fieldNames(t reflect.Type, tag string) string {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get(tag), ","); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

var secretLike = regexp.MustCompile(`[A-Za-z0-9_-]{24,}`)

// printable shortens a name that the sender chose, and hides a secret sent in its place.
func printable(name string) string {
	const limit = 100
	name = name[:min(len(name), 4*limit)] // bounds the search for secrets
	if name = secretLike.ReplaceAllString(name, "…"); len(name) > limit {
		name = name[:limit] + "…"
	}
	return strings.ToValidUTF8(name, "")
}
