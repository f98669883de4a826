CREATE TABLE drafts (id text PRIMARY KEY, title text NOT NULL);
INSERT INTO drafts VALUES ('17', 'Spring order');
