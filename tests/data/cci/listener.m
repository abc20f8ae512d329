% An invented listener, in the layout of CCi-MOBILE's MATLAB maps

MAP.General.SubjectName = 'Listener O''Test; 100%';  % never printed
MAP.General.SubjectID = 'X99';
MAP.General.NumberOfImplants = 2;

%% Left
MAP.Left.ImplantType = 'CI24RE';
MAP.Left.SamplingFrequency = 16000;
MAP.Left.Strategy = 'ACE';
MAP.Left.Nmaxima = 8;
MAP.Left.StimulationMode = 'MP1+2';
MAP.Left.StimulationRate = 900;
MAP.Left.PulseWidth = 25;
MAP.Left.IPG = 8;
MAP.Left.Sensitivity = 2.3;
MAP.Left.Gain = 25;
MAP.Left.Volume = 10;
MAP.Left.Q = 20;
MAP.Left.BaseLevel = 0.0156;
MAP.Left.SaturationLevel = 0.5859;
MAP.Left.ChannelOrderType = 'base-to-apex';
MAP.Left.FrequencyTable = 'Default';
MAP.Left.Window = 'Hanning';
MAP.Left.El_CF1_CF2_THR_MCL_Gain = [
    % electrode, low Hz, high Hz, T, C, dB
       22   188   313   110   190   0.0
       21   313   438   111   189   0.0
       20   438   563   112   188   0.0
       19   563   688   113   187   0.0
       18   688   813   114   186   0.0
       17   813   938   115   185   0.0
       16   938  1063   116   184   0.0
       15  1063  1188   117   183   0.0
       14  1188  1313   118   182   0.0
       13  1313  1563   119   181   0.0
       12  1563  1813   120   180   0.0
       11  1813  2063   121   179   0.0
       10  2063  2313   122   178   0.0
        9  2313  2688   123   177   0.0
        8  2688  3063   124   176   0.0
        7  3063  3563   125   175   0.0
        6  3563  4063   126   174   0.0
        5  4063  4688   127   173   0.0
        4  4688  5313   128   172   0.0
        3  5313  6063   129   171   0.0
        2  6063  6938   130   170   0.0
        1  6938  7938   131   169   0.0
];
MAP.Left.NumberOfBands = size(MAP.Left.El_CF1_CF2_THR_MCL_Gain, 1);
MAP.Left.THR = MAP.Left.El_CF1_CF2_THR_MCL_Gain(:, 4);

%% Right
MAP.Right.ImplantType = 'CI24RE';
MAP.Right.SamplingFrequency = 16000;
MAP.Right.Strategy = 'ACE';
MAP.Right.Nmaxima = 6;
MAP.Right.StimulationMode = 'MP1+2';
MAP.Right.StimulationRate = 500;
MAP.Right.PulseWidth = 37;
MAP.Right.IPG = 8;
MAP.Right.Sensitivity = 2.3;
MAP.Right.Gain = 22;
MAP.Right.Volume = 8;
MAP.Right.Q = 30;
MAP.Right.BaseLevel = 0.0156;
MAP.Right.SaturationLevel = 0.5859;
MAP.Right.ChannelOrderType = 'apex-to-base';
MAP.Right.FrequencyTable = 'Custom';
MAP.Right.Window = 'Hanning';
MAP.Right.El_CF1_CF2_THR_MCL_Gain = [
    % electrode, low Hz, high Hz, T, C, dB
       22   188   438    95   170   0.0
       20   438   688    96   169   0.0
       18   688  1063    97   168   0.0
       16  1063  1563    98   167   0.0
       13  1563  2313    99   166   0.0
       10  2313  3438   100   165   0.0
        7  3438  5188   101   164   0.0
        4  5188  7438   102   163  -3.5
];
MAP.Right.NumberOfBands = size(MAP.Right.El_CF1_CF2_THR_MCL_Gain, 1);
MAP.Right.THR = MAP.Right.El_CF1_CF2_THR_MCL_Gain(:, 4);
