create view flags as select flag from ships;
