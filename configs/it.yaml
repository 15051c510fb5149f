# Center-surround contrast (Itti, Koch and Niebur 1998)
version: 2
method: it
implementation: classic.center_surround
