\if :{?width}
ALTER TABLE :table ADD b char(:width);
\endif
