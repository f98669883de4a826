package documents

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/picket/picket/wire"
)

const (
	whitespace = " \t\r\n"
	digits     = "0123456789"
	escapes    = `"\/bfnrt`
	unescaped  = "\"\\/\b\f\n\r\t"
)

// parser reads strict JSON. Unlike encoding/json it keeps each scalar's text,
// and refuses duplicate keys and invalid UTF-8.
type parser struct {
	what, text string
	at         int
	discard    bool // only validate: keep nothing but the keys of open objects
}

// parse reads JSON. Envelope is how many outer levels do not count towards the
// limit on depth, such as a patch's array and operations around its values.
func parse(what, text string, envelope int) (value, error) {
	p := parser{what: what, text: text}
	return p.document(wire.MaxDocumentDepth + envelope)
}

func validate(what, text string) error {
	p := parser{what: what, text: text, discard: true}
	_, err := p.document(wire.MaxDocumentDepth)
	return err
}

func (p *parser) document(levels int) (value, error) {
	switch {
	case strings.HasPrefix(p.text, "\ufeff"):
		return value{}, invalid("%s starts with a byte order mark; send UTF-8 without one", p.what)
	case !utf8.ValidString(p.text):
		for {
			r, size := utf8.DecodeRuneInString(p.text[p.at:])
			if r == utf8.RuneError && size == 1 {
				return value{}, p.fail("is not valid UTF-8")
			}
			p.at += size
		}
	case strings.TrimLeft(p.text, whitespace) == "":
		return value{}, invalid("%s is empty; send JSON", p.what)
	}
	v, err := p.value(levels)
	if p.skipSpace(); err == nil && p.at < len(p.text) {
		err = p.expected("nothing more")
	}
	return v, err
}

func (p *parser) value(levels int) (value, error) {
	p.skipSpace()
	start := p.at
	var err error
	switch c := p.peek(); {
	case (c == '{' || c == '[') && levels == 0:
		err = p.fail(fmt.Sprintf("nests deeper than the limit of %d levels", wire.MaxDocumentDepth))
	case p.take('{'):
		return p.container(&container{object: true}, '}', levels-1)
	case p.take('['):
		return p.container(&container{}, ']', levels-1)
	case c == '"':
		err = p.string()
	case c == '-' || isDigit(c):
		err = p.number()
	case !p.takeWord("true") && !p.takeWord("false") && !p.takeWord("null"):
		err = p.expected("a value")
	}
	return value{text: p.text[start:p.at]}, err
}

func (p *parser) container(c *container, end byte, levels int) (value, error) {
	if p.skipSpace(); p.take(end) {
		return value{container: c}, nil
	}
	for {
		if err := p.item(c, levels); err != nil {
			return value{}, err
		}
		if p.skipSpace(); p.take(end) {
			return value{container: c}, nil
		}
		if !p.take(',') {
			return value{}, p.expected(fmt.Sprintf(`"," or "%c"`, end))
		}
	}
}

func (p *parser) item(c *container, levels int) error {
	if !c.object {
		v, err := p.value(levels)
		if !p.discard {
			c.items = push(c.items, v)
		}
		return err
	}
	p.skipSpace()
	start := p.at
	if err := p.string(); err != nil {
		return err
	}
	k := key{name: unquote(p.text[start:p.at]), text: p.text[start:p.at]}
	if c.find(k.name) >= 0 {
		p.at = start
		return p.fail("has the duplicate key " + quote(k.name))
	}
	if p.skipSpace(); !p.take(':') {
		return p.expected(`":"`)
	}
	v, err := p.value(levels)
	if p.discard {
		v = value{text: "null"}
	}
	c.addMember(k, v)
	return err
}

func (p *parser) string() error {
	if !p.take('"') {
		return p.expected("a key in double quotes")
	}
	for {
		switch c := p.peek(); {
		case c == '"':
			p.at++
			return nil
		case c < ' ':
			return p.expected("a closing quote or an escape")
		case c != '\\':
			p.at++
		default:
			if p.at++; strings.IndexByte(escapes, p.peek()) >= 0 {
				p.at++
			} else if p.peek() == 'u' && hexRune(p.text[p.at+1:]) >= 0 {
				p.at += len("u0000")
			} else {
				return p.expected(`an escape such as \n or \u00e9`)
			}
		}
	}
}

func (p *parser) number() error {
	p.take('-')
	ok := p.take('0') || p.takeDigits()
	if ok && p.take('.') {
		ok = p.takeDigits()
	}
	if ok && (p.take('e') || p.take('E')) {
		_ = p.take('+') || p.take('-')
		ok = p.takeDigits()
	}
	if !ok {
		return p.expected("a digit")
	}
	return nil
}

// peek returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) takeWord(word string) bool {
	if !strings.HasPrefix(p.text[p.at:], word) {
		return false
	}
	p.at += len(word)
	return true
}

func (p *parser) takeDigits() bool {
	start := p.at
	for isDigit(p.peek()) {
		p.at++
	}
	return p.at > start
}

func (p *parser) skipSpace() {
	for c := p.peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = p.peek() {
		p.at++
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (p *parser) expected(what string) error {
	found := "the end"
	if r, size := utf8.DecodeRuneInString(p.text[p.at:]); size > 0 {
		found = quote(string(r))
	}
	return p.fail(fmt.Sprintf("is not valid JSON: expected %s but found %s", what, found))
}

func (p *parser) fail(problem string) error {
	before := p.text[:p.at]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return invalid("%s %s at line %d, column %d", p.what, problem, strings.Count(before, "\n")+1, column)
}
