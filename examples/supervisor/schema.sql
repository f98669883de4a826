CREATE TABLE drafts (id text PRIMARY KEY, title text NOT NULL);
INSERT INTO drafts VALUES ('1', 'empty'), ('2', 'empty'), ('3', 'empty');
